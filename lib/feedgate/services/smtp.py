"""Sends e-mail."""

import hashlib
import smtplib
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from email.message import EmailMessage
from email.utils import formatdate

from feedgate.core.errors import ServiceError, ServiceUnavailableError
from feedgate.services.links import JOINER, one_line
from feedgate.settings import SmtpSettings

_TIMEOUT = 15


def send_mail(settings: SmtpSettings, to: str, message_id: str, subject: str, text: str) -> None:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Date"] = settings.sender, to, formatdate(usegmt=True)
    # `=?` would start an encoded word, which can hold a line break.
    mail["Subject"] = one_line(subject).replace("=?", f"={JOINER}?")
    mail["Message-ID"] = f"<{hashlib.sha256(message_id.encode()).hexdigest()[:32]}@feedgate.invalid>"
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(text, cte="quoted-printable")
    with _session(settings) as server:
        server.send_message(mail, settings.sender, [to])


def check_login(settings: SmtpSettings) -> None:
    with _session(settings) as server:
        server.noop()


@contextmanager
def _session(settings: SmtpSettings) -> Iterator[smtplib.SMTP]:
    host, where = settings.host or "", f"The mail server {settings.host}"
    try:
        context = ssl.create_default_context() if settings.security != "none" else None
        with closing(
            smtplib.SMTP_SSL(host, settings.port or 465, timeout=_TIMEOUT, context=context)
            if settings.security == "tls"
            else smtplib.SMTP(host, settings.port or (587 if context else 25), timeout=_TIMEOUT)
        ) as server:
            if settings.security == "starttls":
                server.starttls(context=context)
            if settings.username and settings.password:
                server.login(settings.username, settings.password.get_secret_value())
            yield server
            with suppress(OSError):  # The mail has been taken, and must not be sent again.
                server.quit()
    except (smtplib.SMTPAuthenticationError, UnicodeError):
        raise ServiceError(f"{where} refused the sign-in. Check smtp.username and the password.") from None
    except smtplib.SMTPNotSupportedError:
        raise ServiceError(f"{where} offers no STARTTLS or no sign-in. Check smtp.security.") from None
    except smtplib.SMTPRecipientsRefused as error:
        [(address, (code, _))] = error.recipients.items()
        raise ServiceError(f"{where} refused the address {address} ({code}).") from None
    except smtplib.SMTPResponseException as error:
        raise ServiceError(f"{where} refused the message ({error.smtp_code}). Check smtp.sender.") from None
    except ssl.SSLError:
        raise ServiceError(f"{where} has no certificate that this machine trusts, or no TLS.") from None
    except OSError:
        raise ServiceUnavailableError(
            f"{where} could not be reached. Check smtp.host and smtp.port."
        ) from None
