import datetime
import ipaddress
import ssl

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import ValidationError

from feedgate.core.errors import ServiceError
from feedgate.services.smtp import send_mail
from feedgate.settings import SmtpSettings
from tests.support.alerting import mail_server

pytestmark = pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")


@pytest.fixture
def certificate(tmp_path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(key, hashes.SHA256())
    )
    pem, path = serialization.Encoding.PEM, tmp_path / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(signed.public_bytes(pem) + private)
    return path


def send(box, **settings):
    settings = {"host": "127.0.0.1", "port": box.port, "username": "gate", "password": "right"} | settings
    send_mail(SmtpSettings(**settings), "team@example.com", "id", "Gebühr", "Text")


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_the_password_goes_only_to_a_trusted_server(certificate, security, monkeypatch):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate)
    with mail_server(
        **{"tls_context" if security == "starttls" else "ssl_context": context},
        authenticator=lambda *given: AuthResult(success=given[-1].password == b"right", handled=False),
        auth_required=True,
        auth_require_tls=security == "starttls",
    ) as box:
        with pytest.raises(ServiceError, match="certificate"):
            send(box, security=security)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(ServiceError, match="refused the sign-in"):
            send(box, security=security, password="wrong")
        send(box, security=security)
    assert box.subjects("team@example.com") == ["Gebühr"]


def test_mail_never_falls_back_to_a_bare_connection():
    with mail_server() as box, pytest.raises(ServiceError, match="offers no STARTTLS"):
        send(box)
    assert box.mails == []
    with pytest.raises(ValidationError, match="a password needs"):
        send(box, security="none")
