"""This client lets a rig sync with a hub over HTTP."""

import ssl
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import httpx

from survey.errors import SurveyError
from survey.records.folder import sha256
from survey.records.holdings import Holdings, as_holdings, runs_of
from survey.records.journal import JournalRow
from survey.sync.pairing import Pairing, is_loopback
from survey.sync.protocol import BadPhoto, Parcel, Unreachable

TIMEOUT = httpx.Timeout(120, connect=10)
BAD_PHOTO_STATUS = 422


class HubClient:
    """This `Peer` is a hub on the network.

    It needs HTTPS and a pairing, unless the hub runs on this same computer.
    """

    def __init__(self, address: str, pairing: Pairing | None) -> None:
        try:
            url = httpx.URL(address)
        except httpx.InvalidURL as error:
            raise SurveyError(f"{address} is not a hub's address: {error}") from error
        if url.scheme not in ("http", "https") or not url.host:
            raise SurveyError(
                f"{address} is not a hub's address, which looks like https://HOST:PORT"
            )
        self.address = address
        headers = {"X-Survey": "sync"}
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if url.scheme == "https" and pairing:
            # The certificate is pinned, so the hub may be reached under any name.
            context.check_hostname = False
            context.load_verify_locations(
                cadata=self._pinned_certificate(url, pairing.fingerprint)
            )
            headers["Authorization"] = f"Bearer {pairing.token}"
        elif url.scheme == "https":
            raise SurveyError(
                "this rig is not paired; run `survey hub pair` on the hub, "
                "and give its code to `survey sync`"
            )
        elif not is_loopback(url.host):
            raise SurveyError(
                f"{address} is not encrypted, and plot positions must not travel so; "
                "use https://"
            )
        self.http = httpx.Client(
            base_url=url,
            headers=headers,
            verify=context,
            timeout=TIMEOUT,
            trust_env=False,
        )

    def _pinned_certificate(self, url: httpx.URL, fingerprint: str) -> str:
        """Fetch the hub's certificate, and refuse any but the one that was paired."""
        try:
            certificate = ssl.get_server_certificate(
                (url.host, url.port or 443), timeout=10
            )
        except OSError as error:
            raise self._unreachable(error) from error
        if sha256(ssl.PEM_cert_to_DER_cert(certificate)) != fingerprint:
            raise SurveyError(
                f"{self.address} is not the hub that this rig was paired with; "
                "nothing was sent"
            )
        return certificate

    def _unreachable(self, error: Exception) -> Unreachable:
        return Unreachable(
            f"the hub at {self.address} is out of reach ({error or 'timed out'}); "
            "nothing is lost, sync again later"
        )

    def _request(self, method: str, path: str, **options: Any) -> bytes:
        try:
            response = self.http.request(method, f"/sync/{path}", **options)
        except httpx.TransportError as error:
            raise self._unreachable(error) from error
        if response.is_success:
            return response.content
        message = f"the hub at {self.address} refuses: {response.text[:300]}"
        if response.status_code == BAD_PHOTO_STATUS:
            raise BadPhoto(message)
        raise SurveyError(message)

    def _ask(self, path: str, parcel: Parcel) -> Parcel:
        return Parcel.unpack(self._request("POST", path, content=parcel.packed()))

    def greet(self, ours: Holdings) -> Parcel:
        return self._ask("greet", Parcel(holdings={writer: [] for writer in ours}))

    def push(self, rows: Sequence[JournalRow]) -> None:
        self._ask("push", Parcel(rows=list(rows)))

    def pull(self, ours: Holdings) -> Iterator[Parcel]:
        while True:
            parcel = self._ask("pull", Parcel(holdings=ours))
            if not parcel.rows:
                return
            yield parcel
            received = [(writer, seq, seq) for writer, seq, *_ in parcel.rows]
            ours = as_holdings(runs_of(ours) + received)

    def model(self, model_id: str) -> bytes:
        return self._request("GET", "model")

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        return self._ask("photos", Parcel(arrived=dict.fromkeys(frame_ids, 0)))

    def send_photo(self, path: Path, offset: int) -> bool:
        data = path.read_bytes()
        offset = min(offset, len(data))
        try:
            self._request(
                "PUT",
                f"photos/{path.stem}",
                params={"offset": offset},
                content=data[offset:],
            )
        except BadPhoto:
            if offset == 0:
                raise
            # The part that had arrived earlier may be the damaged one, so start again.
            return self.send_photo(path, 0)
        return True

    def close(self) -> None:
        self.http.close()
