"""An OAuth provider and its API in one server, as strict as real ones: each code and refresh token works once."""

import base64
import hashlib
import threading
from urllib.parse import parse_qsl, urlencode

from tests.core.descriptions import secured
from tests.servers import Reply

CODE_FLOW = {"type": "oauth2", "flows": {"authorizationCode": {"authorizationUrl": "/in", "tokenUrl": "/token"}}}
OPENID = {"type": "openIdConnect", "openIdConnectUrl": "/.well-known/openid-configuration"}


class Provider:
    def __init__(self, serve, scheme=CODE_FLOW, **metadata):
        self.server = serve({"/in": self._authorize, "/token": self._token, "/items": self._items})
        self.url, self.generation, self.grants = self.server.url, 0, []
        self.may_answer, self.asked = threading.Event(), threading.Event()
        self.may_answer.set()
        self._challenge, self._revoked, self._lock = None, None, threading.Lock()
        self._methods = metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        self.description = secured({"login": scheme}, [{"login": ["read"]}]) | {"servers": [{"url": self.url}]}
        endpoints = {"issuer": self.url, "authorization_endpoint": "/in", "token_endpoint": "/token"}
        self.server.routes["/.well-known/openid-configuration"] = endpoints | metadata
        self.server.routes["/openapi.json"] = self.description

    def revoke_access_token(self):
        self._revoked = self.generation

    def _authorize(self, seen):
        asked = dict(seen.query)
        self._challenge = asked["code_challenge"]
        back = urlencode({"code": "the-code", "state": asked["state"], "iss": self.url})
        return Reply(status=302, headers={"Location": f"{asked['redirect_uri']}?{back}"})

    def _token(self, seen):
        self.grants.append(parse_qsl(seen.body.decode()))
        grant = dict(self.grants[-1])
        if "client_secret_basic" in self._methods:
            known = seen.headers["Authorization"] == f"Basic {base64.b64encode(b'app:app-secret').decode()}"
        else:
            known = grant.get("client_secret") == "app-secret" and "Authorization" not in seen.headers
        if not known:
            return Reply({"error": "invalid_client"}, 401)
        with self._lock:
            if not self._is_good(grant):
                return Reply({"error": "invalid_grant"}, 400)
            self.generation += 1
        self.asked.set()
        self.may_answer.wait(20)
        return {"access_token": f"access-{self.generation}", "refresh_token": f"refresh-{self.generation}"}

    def _is_good(self, grant):
        if grant["grant_type"] == "authorization_code":
            digest = hashlib.sha256(grant["code_verifier"].encode()).digest()
            challenge, self._challenge = self._challenge, None
            return base64.urlsafe_b64encode(digest).rstrip(b"=").decode() == challenge
        return grant["grant_type"] == "client_credentials" or grant["refresh_token"] == f"refresh-{self.generation}"

    def _items(self, seen):
        if seen.headers["Authorization"] != f"Bearer access-{self.generation}" or self._revoked == self.generation:
            return Reply(status=401)
        return [self.generation]
