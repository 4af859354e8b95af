"""Amazon MWAA, which passes REST requests on to its Airflow for whoever IAM allows."""

from functools import cached_property
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError, HTTPClientError
from botocore.exceptions import ConnectionError as NoConnectionError

from feedgate.core.errors import ServiceError, ServiceUnavailableError
from feedgate.services.airflow.api import Reply, Request, is_outage

_LONGEST_MODELLED_PATH = 64


class MwaaApi:
    def __init__(self, environment: str, region: str | None, version: int) -> None:
        self.address, self.version = f"the MWAA environment {environment}", version
        self._environment, self._region = environment, region

    @cached_property
    def client(self) -> Any:
        # MWAA gives Airflow ten seconds. Repeating is left to the caller, which knows when to end.
        config = Config(connect_timeout=5, read_timeout=15, retries={"total_max_attempts": 1})
        return boto3.Session().client("mwaa", region_name=self._region, config=config)

    def send(self, request: Request) -> Reply:
        parts = {"QueryParameters": request.query, "Body": request.body}
        given = {name: dict(part) for name, part in parts.items() if part}
        try:
            return _reply(
                self.client.invoke_rest_api(
                    Name=self._environment, Path=request.path, Method=request.method, **given
                )
            )
        except ClientError as error:
            if "RestApiStatusCode" in error.response:  # Airflow itself refused.
                return _reply(error.response)
            raise self._explained(error, request) from None
        except (NoConnectionError, HTTPClientError):
            raise ServiceUnavailableError(
                f"AWS does not answer for {self.address}. Check the network and airflow.mwaa_region."
            ) from None
        except BotoCoreError as error:
            raise ServiceError(
                f"Could not ask {self.address} ({type(error).__name__}). "
                "Check the AWS credentials and airflow.mwaa_region."
            ) from None

    def _explained(self, error: ClientError, request: Request) -> ServiceError:
        code = error.response.get("Error", {}).get("Code", "")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        if is_outage(status) or "Throttl" in code:
            return ServiceUnavailableError(f"AWS is busy for {self.address}. Try again in a minute.")
        if code == "ResourceNotFoundException":
            remedy = "Check airflow.mwaa_environment and airflow.mwaa_region."
        elif code == "ValidationException" and len(request.path) > _LONGEST_MODELLED_PATH:
            remedy = f"The request's path is longer than the {_LONGEST_MODELLED_PATH} characters it promises to take."
        else:
            remedy = "Grant airflow:InvokeRestApi, and call a private web server from inside its VPC."
        return ServiceError(f"AWS refused a request to {self.address} ({code}). {remedy}")


def _reply(answer: Any) -> Reply:
    body = answer.get("RestApiResponse")
    return Reply(answer["RestApiStatusCode"], body if isinstance(body, dict) else None)
