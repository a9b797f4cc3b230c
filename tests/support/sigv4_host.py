"""An AWS service that answers only requests whose signature botocore makes again from what arrived."""

import hashlib
import json
import re
from urllib.parse import quote, urlsplit

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from werkzeug import Request

from tests.support.token_host import echo, json_reply

ACCESS_KEY_ID = "STOREDKEYIDFORTESTS1"
SECRET_KEY = "r8Tq/stored+secret/Key4Tests7Vw2Xz9Lm5Nb"
SESSION_TOKEN = "Fw0session//token+Hj3Kd8Qp1Zs6Yv4Bn7Mc2Xr=="
KEYS = f"{ACCESS_KEY_ID}:{SECRET_KEY}"
SESSION_KEYS = json.dumps({"AccessKeyId": ACCESS_KEY_ID, "SecretAccessKey": SECRET_KEY, "SessionToken": SESSION_TOKEN})


class SigV4Host:
    """A WSGI app that quotes each request which it accepts. For SESSION_KEYS, pass `session_token=SESSION_TOKEN`."""

    def __init__(self, service="sts", region="eu-west-1", session_token=None):
        self.service, self.region, self.session_token = service, region, session_token
        self.accepted = []
        self.refused = []

    @Request.application
    def __call__(self, request):
        if not self.is_signed(request):
            self.refused.append(echo(request))
            # AWS, too, quotes the request that it expected, session token included.
            return json_reply({"__type": "SignatureDoesNotMatch", "request": echo(request)}, 403)
        self.accepted.append(echo(request))
        return json_reply(echo(request))

    def is_signed(self, request):
        headers, body = request.headers, request.get_data()
        form = "AWS4-HMAC-SHA256 Credential=(.+), SignedHeaders=(.+), Signature=(.+)"
        if not (given := re.fullmatch(form, headers.get("Authorization", ""))):
            return False
        names, digest = given[2].split(";"), hashlib.sha256(body).hexdigest()
        must_be_signed = {"host", "x-amz-date"} | {name for name in headers.keys(lower=True) if "x-amz-" in name}
        if (
            not must_be_signed <= set(names) <= set(headers.keys(lower=True))
            or headers.get("X-Amz-Security-Token") != self.session_token
            or headers.get("X-Amz-Content-SHA256", None if self.service == "s3" else digest) != digest
        ):
            return False
        # AWS decodes the query, and S3 the path, and encodes them again before it signs.
        path = quote(request.path) if self.service == "s3" else urlsplit(request.environ["RAW_URI"]).path
        signed_headers = {name: headers[name] for name in names}
        query = list(request.args.items(multi=True))
        again = AWSRequest(request.method, f"http://{request.host}{path}", signed_headers, body, query)
        again.context["timestamp"] = headers["X-Amz-Date"]
        variant = S3SigV4Auth if self.service == "s3" else SigV4Auth
        signer = variant(Credentials(ACCESS_KEY_ID, SECRET_KEY), self.service, self.region)
        expected = signer.signature(signer.string_to_sign(again, signer.canonical_request(again)), again)
        return (given[1], given[3]) == (signer.scope(again), expected)
