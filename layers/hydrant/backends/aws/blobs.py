"""Blobs on S3."""

from collections.abc import AsyncIterator
from typing import Any

from hydrant.backends.aws.clients import AwsError, Clients
from hydrant.ports.blobs import LINK_SECONDS, Form


class S3Blobs:
    def __init__(self, clients: Clients, bucket: str) -> None:
        self._clients = clients
        self._bucket = bucket

    async def put(self, key: str, data: bytes) -> None:
        await self._clients.call("s3", "put_object", Bucket=self._bucket, Key=key, Body=data)

    async def get(self, key: str) -> bytes | None:
        return await self._download(key)

    async def part(self, key: str, start: int, most: int) -> bytes | None:
        return await self._download(key, Range=f"bytes={start}-{start + most - 1}")

    async def put_pieces(self, key: str, pieces: AsyncIterator[bytes]) -> None:
        await self.put(key, b"".join([piece async for piece in pieces]))

    async def form(self, key: str, size: int) -> Form:
        def sign(client: Any) -> Form:
            exactly = [["content-length-range", size, size]]
            return Form(
                **client.generate_presigned_post(
                    self._bucket, key, Conditions=exactly, ExpiresIn=LINK_SECONDS
                )
            )

        return await self._clients.use("s3", "presign", sign)

    async def link(self, key: str) -> str:
        place = {"Bucket": self._bucket, "Key": key}
        return await self._clients.use(
            "s3", "presign", lambda s3: str(s3.generate_presigned_url("get_object", place, LINK_SECONDS))
        )

    async def _download(self, key: str, **scope: str) -> bytes | None:
        def download(client: Any) -> bytes:
            return bytes(client.get_object(Bucket=self._bucket, Key=key, **scope)["Body"].read())

        try:
            return await self._clients.use("s3", "get_object", download)
        except AwsError as error:
            # Only a role that may list the bucket is told this. Any other is told AccessDenied.
            if error.code == "NoSuchKey":
                return None
            if error.code == "InvalidRange":
                return b""
            raise

    async def delete(self, key: str) -> None:
        await self._clients.call("s3", "delete_object", Bucket=self._bucket, Key=key)

    async def under(self, folder: str) -> list[str]:
        return [key async for key in listing(self._clients, self._bucket, Prefix=f"{folder}/")]


async def listing(clients: Clients, bucket: str, **scope: str) -> AsyncIterator[str]:
    """Keys, and with a `Delimiter` also folders."""
    while True:
        page = await clients.call("s3", "list_objects_v2", Bucket=bucket, **scope)
        for found in (*page.get("Contents", ()), *page.get("CommonPrefixes", ())):
            yield found.get("Key") or found["Prefix"]
        if not page.get("IsTruncated"):
            return
        scope["ContinuationToken"] = page["NextContinuationToken"]
