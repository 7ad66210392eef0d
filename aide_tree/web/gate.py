"""Who may reach the app. Streamlit alone admits any Host, any local user and pages on other local ports."""

import re
from dataclasses import dataclass
from secrets import compare_digest

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

# The browser then loads nothing from outside, and lets no other site frame the app.
_POLICY = b"default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'"


@dataclass
class Gate:
    app: ASGIApp
    token: str
    cookie: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", []), (b"content-security-policy", _POLICY)]
            await send(message)

        answer = self.app if scope["type"] == "lifespan" else self._answer(HTTPConnection(scope))
        await answer(scope, receive, send_with_policy)

    def _answer(self, request: HTTPConnection) -> ASGIApp:
        host, http = request.headers.get("host", ""), request.scope["type"] == "http"
        local = re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host)  # Any port, for the sake of `ssh -L`.
        if local and request.headers.get("origin") in (None, f"http://{host}"):
            if http and self._is_token(request.query_params.get("token", "")):
                welcome = RedirectResponse("/")
                welcome.set_cookie(self.cookie, self.token, httponly=True)
                return welcome
            if self._is_token(request.cookies.get(self.cookie, "")):
                return self.app
        return PlainTextResponse("Open the address that aide ui printed.", 403) if http else WebSocketClose()

    def _is_token(self, text: str) -> bool:
        return compare_digest(text.encode(), self.token.encode())
