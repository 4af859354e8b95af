import boto3
import pytest
from botocore.exceptions import ClientError

from tests.support.servers import new_bucket, s3_client


@pytest.mark.parametrize("server", ["seaweedfs", "moto_s3"])
def test_the_s3_servers_refuse_a_second_create_only_write(server, request):
    endpoint = request.getfixturevalue(server)
    client, bucket = s3_client(endpoint), new_bucket(endpoint)
    client.put_object(Bucket=bucket, Key="a", Body=b"1", IfNoneMatch="*")
    with pytest.raises(ClientError, match="PreconditionFailed"):
        client.put_object(Bucket=bucket, Key="a", Body=b"2", IfNoneMatch="*")


def test_seaweedfs_refuses_wrong_keys(seaweedfs):
    client = boto3.client("s3", endpoint_url=seaweedfs, aws_access_key_id="a", aws_secret_access_key="b")
    with pytest.raises(ClientError, match="InvalidAccessKeyId"):
        client.list_buckets()


def test_the_page_has_the_size_that_the_dashboard_is_designed_for(page):
    assert page.evaluate("[innerWidth, innerHeight]") == [1440, 900]
