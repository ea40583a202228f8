"""Telling a gateway's way to its login page from a redirect that leads to a call's result."""

import re

from adapter._net import query
from adapter._net.messages import PreparedRequest, RawResponse

_LOGIN = r"(log|sign)[-_]?(in|on)|sso|saml2?|authori[sz]e|authenticate|auth|oauth2?/start|sessions?/new"
_LOGIN_PATH = re.compile(rf"/(wp-)?({_LOGIN})(\.(php|aspx?|jsp|html?|do|action|cgi))?/?(;.*)?$", re.IGNORECASE)
# Calls for which the login page is the right place to end.
_ABOUT_LOGINS = re.compile(rf"[/_-]({_LOGIN}|(log|sign)[-_]?(out|off|up)|register|sessions?)(\.\w+)?/?$", re.IGNORECASE)
_WAY_BACK = re.compile(r"next|rd|continue|(return|redirect|callback|back)[-_]?(to|ur[il])?", re.IGNORECASE)
_PASSWORD_FIELD = re.compile(rb"<input[^<>]{0,500}type\s*=\s*[\"']?password", re.IGNORECASE)


def leads_to_login(request: PreparedRequest, status: int, following: PreparedRequest) -> bool:
    """Whether the URL to which `request` was redirected is plainly that of a login page."""
    if status in (301, 308):  # Something has moved for good, and may well be called "auth".
        return False
    path = query.path_of(request.target)
    if _ABOUT_LOGINS.search(path) or query.path_of(following.target).rstrip("/") == path.rstrip("/"):
        return False
    if _LOGIN_PATH.search(query.path_of(following.target)):
        return True
    added = query.missing_from(request.target, query.pairs_of(following.target))
    values = {query.name_of(pair): query.value_of(pair) for pair in added}
    if "SAMLRequest" in values or {"client_id", "response_type"} <= values.keys():
        return True
    return any(_WAY_BACK.fullmatch(name) and query.path_of(url).endswith(path) for name, url in values.items())


def is_web_page(request: PreparedRequest, response: RawResponse) -> bool:
    """Whether a redirected call ended on a page, which is then to be judged by `is_refusal`."""
    if response.status >= 300 or response.headers.get("content-disposition", "").startswith("attachment"):
        return False
    is_html = "html" in response.headers.get("content-type", "").partition(";")[0].lower()
    return is_html and not _ABOUT_LOGINS.search(query.path_of(request.target))


def is_refusal(request: PreparedRequest, first_status: int, page: bytes) -> bool:
    """Whether the page on which a redirected call ended shows that the call was not served."""
    expects_a_page = any(name.lower() == "accept" and "html" in value for name, value in request.headers)
    asks_for_password = _PASSWORD_FIELD.search(page) is not None
    if request.method in ("GET", "HEAD"):
        return asks_for_password and not expects_a_page
    # A login page may be drawn by a script. Only 303 says that a write was done, whatever the page.
    return asks_for_password or (first_status in (302, 307) and not expects_a_page)
