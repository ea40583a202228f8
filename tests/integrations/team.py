"""A team's surroundings: an identity provider, an API with its own OAuth, workers, browsers and MCP clients."""

import asyncio
import base64
import hashlib
import itertools
import json
import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, asynccontextmanager, contextmanager
from http.cookies import SimpleCookie
from urllib.parse import parse_qsl, urlencode

import httpx
import httpx2
import jwt
from cryptography.hazmat.primitives.asymmetric import ec
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from tests.servers import Reply, Server

YES = types.ElicitResult(action="accept", content={"approve": True})


class Provider(Server):
    """An OAuth and OpenID Connect provider. A browser is signed in as its cookie `user`, and a grant works once."""

    def __init__(self):
        super().__init__(default=Reply({}, 404))
        self.clients = {"tools": "client-s3cret"}
        self.grants, self.access_tokens, self.refreshes = {}, {}, []
        self.rotate_key()
        endpoints = {f"{name}_endpoint": f"{self.url}/{name}" for name in ("authorization", "token", "registration")}
        self.metadata = {"issuer": self.url, "jwks_uri": f"{self.url}/keys", **endpoints}
        self.routes |= {
            "/.well-known/openid-configuration": self.metadata,
            "/authorization": self._authorize,
            "/token": self._token,
            "/registration": self._register,
        }

    def rotate_key(self):
        self.key, self.key_id = ec.generate_private_key(ec.SECP256R1()), secrets.token_hex(4)
        public = jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
        self.routes["/keys"] = {"keys": [{**public, "kid": self.key_id}]}

    def sign(self, user, audience, **claims):
        claims = {"iss": self.url, "sub": user, "aud": audience, "exp": time.time() + 3600, **claims}
        claims = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(claims, self.key, "ES256", {"kid": self.key_id})

    def _register(self, request):
        client = {"client_id": secrets.token_hex(4), "client_secret": secrets.token_hex(8)}
        self.clients[client["client_id"]] = client["client_secret"]
        return Reply(client, 201)

    def _authorize(self, request):
        asked, code = dict(request.query), secrets.token_hex(8)
        self.grants[code] = {**asked, "user": SimpleCookie(request.headers["Cookie"])["user"].value}
        back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
        return Reply(None, 302, {"Location": back})

    def _token(self, request):
        form = dict(parse_qsl(request.body.decode()))
        client, _, secret = base64.b64decode(request.headers["Authorization"][6:]).decode().partition(":")
        grant = self.grants.pop(form.get("code") or form["refresh_token"], None)
        if not grant or self.clients[client] != secret or grant["client_id"] != client:
            return Reply({"error": "invalid_grant"}, 400)
        if "code" in form:
            challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            assert (challenge.decode()[:-1], form["redirect_uri"]) == (grant["code_challenge"], grant["redirect_uri"])
        else:
            self.refreshes.append(grant["user"])
            time.sleep(0.1)  # Long enough for another worker to want the same.
        access, refresh = f"access-{secrets.token_hex(8)}", f"refresh-{secrets.token_hex(8)}"
        self.access_tokens[access], self.grants[refresh] = grant["user"], grant
        return {"access_token": access, "refresh_token": refresh, "id_token": self.sign(grant["user"], client)}


class Notes(Provider):
    """An API that is its own OAuth provider."""

    def __init__(self):
        super().__init__()
        self.written = []
        flow = {"authorizationUrl": "/authorization", "tokenUrl": "/token", "scopes": {}}
        text = {"name": "text", "in": "query", "schema": {"type": "string"}}
        self.description = {
            "openapi": "3.1.0",
            "info": {"title": "Notes"},
            "security": [{"serviceKey": []}, {"oauth": []}],
            "components": {
                "securitySchemes": {
                    "serviceKey": {"type": "apiKey", "in": "header", "name": "X-Key"},
                    "oauth": {"type": "oauth2", "flows": {"authorizationCode": flow}},
                }
            },
            "paths": {
                "/me": {"get": {"operationId": "whoAmI"}},
                "/notes": {"post": {"operationId": "addNote", "parameters": [text]}},
            },
        }
        self.routes["/openapi.json"] = self.description
        self.default = self._call

    def _call(self, request):
        user = self.access_tokens.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        if user is None:
            return Reply({"error": "who?"}, 401)
        if request.method == "POST":
            self.written.append((user, request.target))
        return {"user": user}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Team:
    """Workers behind a balancer that sends each request to the next one. The first worker's address is the public."""

    def __init__(self, provider, folder, workers=2):
        self.provider, self.folder = provider, folder
        self.ports = [free_port() for _ in range(workers)]
        self.origin = f"http://127.0.0.1:{self.ports[0]}"
        self.url = f"{self.origin}/mcp"
        self.file = folder / "team.toml"
        self._turns = itertools.cycle(self.ports)

    def configure(self, text):
        """`text` goes on where the table [mcp] has its issuer and audience."""
        self.file.write_text(f'[mcp]\nissuer = "{self.provider.url}"\naudience = "{self.url}"\n{text}')

    @contextmanager
    def running(self, *options, **environment):
        environment = {**os.environ, "ADAPTER_MCP_DATABASE": str(self.folder / "team.db"), **environment}
        command = [sys.executable, "-m", "adapter", "mcp", self.file, "--http", "--log", self.folder / "log", *options]
        with ExitStack() as stack:
            self.workers = []
            for port in self.ports:
                errors = stack.enter_context(open(self.folder / f"{port}.stderr", "w"))
                worker = subprocess.Popen([*command, "--port", str(port)], env=environment, stderr=errors)
                self.workers.append(stack.enter_context(worker))
                stack.callback(worker.terminate)
            for port, worker in zip(self.ports, self.workers, strict=True):
                while "Serving at" not in (said := (self.folder / f"{port}.stderr").read_text()):
                    assert worker.poll() is None, said
                    time.sleep(0.05)
            yield self

    def log(self):
        return [json.loads(line) for line in (self.folder / "log").read_text().splitlines()]

    def browser(self, user):
        hooks = {"request": [self._balance]}
        return httpx.Client(cookies={"user": user}, follow_redirects=True, event_hooks=hooks, verify=False, timeout=60)

    @asynccontextmanager
    async def client(self, user, answer=None, **options):
        """An MCP client. By default its user opens each link in their browser, and approves each call."""

        async def balance(request):
            self._balance(request)

        async def agree(context, question):
            if question.mode == "form":
                return YES
            with self.browser(user) as browser:
                (await asyncio.to_thread(browser.get, question.url)).raise_for_status()
            return types.ElicitResult(action="accept")

        options.setdefault("elicitation_callback", answer or agree)
        headers = {"Authorization": f"Bearer {self.provider.sign(user, self.url)}"}
        async with (
            httpx2.AsyncClient(headers=headers, event_hooks={"request": [balance]}, verify=False, timeout=120) as http,
            Client(streamable_http_client(self.url, http_client=http), **options) as client,
        ):
            yield client

    def call(self, user, name, arguments=None, **options):
        async def run():
            async with self.client(user, **options) as client:
                return await client.call_tool(name, arguments)

        return asyncio.run(run())

    def _balance(self, request):
        if request.url.port in self.ports:
            request.url = request.url.copy_with(port=next(self._turns))
