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
from survey.sync.protocol import BadPhoto, Parcel, Unreachable, read_photo

TIMEOUT = httpx.Timeout(120, connect=10)
BAD_PHOTO_STATUS = 422


class HubClient:
    """This `Peer` is a hub on the network.

    It needs a pairing, and HTTPS unless the hub runs on this same computer.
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
        if url.scheme == "http" and not is_loopback(url.host):
            raise SurveyError(
                f"{address} is not encrypted, and plot positions must not travel so; "
                "use https://"
            )
        # A token that was issued for TLS must not go to whoever listens without it.
        if not pairing or (url.scheme == "http" and pairing.url.startswith("https")):
            raise SurveyError(
                f"this rig is not paired with {address}; run `survey hub pair NAME "
                f"--url {address}` on the hub, and give its code to `survey sync`"
            )
        self.name = f"the hub at {address}"
        self.address = address
        self._survey_ids: list[str] = []
        headers = {"X-Survey": "sync", "Authorization": f"Bearer {pairing.token}"}
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if url.scheme == "https":
            # The certificate is pinned, so the hub may be reached under any name.
            context.check_hostname = False
            context.load_verify_locations(
                cadata=self._pinned_certificate(url, pairing.fingerprint)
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
        greeting = self._ask("greet", Parcel(holdings={writer: [] for writer in ours}))
        self._survey_ids = greeting.survey_ids or []
        return greeting

    def join(self, survey_ids: list[str]) -> None:
        if survey_ids != self._survey_ids:
            self._ask("join", Parcel(survey_ids=survey_ids))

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
        return self._request("GET", f"models/{model_id}")

    def send_model(self, path: Path) -> None:
        self._request("PUT", "model", content=path.read_bytes())

    def wanted_photos(self, ours: Holdings) -> list[str]:
        return self._ask("wanted", Parcel(holdings=ours)).wanted

    def ask_photos(self, frame_ids: Sequence[str]) -> Parcel:
        return self._ask("photos", Parcel(arrived=dict.fromkeys(frame_ids, 0)))

    def send_photo(self, path: Path, offset: int) -> bool:
        data = read_photo(path)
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

    def report_lacking(self, frame_ids: list[str]) -> list[str]:
        return self._ask("lacking", Parcel(lost=frame_ids)).lost

    def fetch_photo(self, frame_row: JournalRow) -> bytes:
        request = Parcel(rows=[frame_row]).packed()
        return self._request("POST", "lost-photo", content=request)

    def prove_photos(self, paths: Sequence[Path]) -> Parcel:
        return self._ask("prove", Parcel(wanted=[path.stem for path in paths]))

    def close(self) -> None:
        self.http.close()
