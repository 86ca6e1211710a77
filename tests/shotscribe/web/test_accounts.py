"""Signing in with tokens and through an OpenID provider, and what each role gets."""

from datetime import timedelta

import httpx2
import pytest
from oidc_provider_mock import User

from archive.access import Accounts, Role, SignIns
from archive.access.accounts import PATH
from archive.decks import Deck, Slide, save_deck
from archive.edits import read_edits
from archive.errors import Forbidden
from tests.openid_provider import running_provider
from tests.servers import HOST, free_ports
from tests.shotscribe.web.helpers import AS_BROWSER, Page
from tests.sidecars import add_video

TOKEN = "0123456789abcdef"
PEOPLE = [
    User(sub="u1", claims={"email": "Ana@Example.org", "email_verified": True}),
    User(sub="u2", claims={"email": "ana@example.org", "email_verified": False}),
    User(sub="u3", claims={"email": "<b>bo</b>@example.org", "email_verified": True}),
]

pytestmark = [
    pytest.mark.usefixtures("at_once"),
    pytest.mark.filterwarnings(
        "ignore:(?s)(Using the OpenID Connect grants|Grants and endpoints return).*"
    ),  # the provider's
]


@pytest.fixture(scope="module")
def provider():
    with running_provider(PEOPLE, "http://localhost/login/oidc/callback") as settings:
        yield settings


def visit_provider(client, page="/library?name=a", **form):
    """Follow the sign-in button, fill in the provider's form, and return the address that it sends the browser to."""
    (button,) = (url for url in Page(client.get(page, headers=AS_BROWSER)).values("a", "href") if "oidc" in url)
    url = client.get(button, follow_redirects=False).headers["location"]
    assert "code_challenge_method=S256" in url
    return httpx2.post(url, data=form, trust_env=False).headers["location"]


def sign_in(client, headers):
    assert client.post("/login", data={"token": headers["Authorization"].split()[1]}).status_code == 200


def edit_as(client, typed, **options):
    seen = client.get("/api/shot?key=a.mp4&time_s=0", **options).json()["revision"]
    change = {"key": "a.mp4", "time_s": 0, "seen": seen, "note": seen, "author": typed}
    return client.post("/api/edits", json=change, **options)


def test_a_person_signs_in_through_the_provider_and_edits_under_their_name(web, provider):
    add_video(web.archive, "a.mp4", ["A dog."])
    Accounts(web.archive).add("ana@example.org", Role.EDITOR)
    client = web.client(**provider)
    assert client.get("/api/videos").status_code == 401

    callback = visit_provider(client, sub="u1")
    entered = client.get(callback)
    assert entered.url == "http://localhost/library?name=a"
    assert "Signed in as ana@example.org (editor)" in Page(entered).text
    assert edit_as(client, "Somebody else").status_code == 200
    assert [edit.author for edit in read_edits(web.archive, "a.mp4").edits] == ["ana@example.org"]

    client.post("/logout")
    assert (client.get(callback).status_code, client.get("/api/videos").status_code) == (403, 401)


@pytest.mark.parametrize(
    ("form", "message"),
    [
        (
            {"sub": "u2"},
            "confirms no email address, so ask whoever runs this archive for an account with the subject u2",
        ),
        ({"sub": "u3"}, "<b>bo</b>@example.org has no account here"),
        ({"action": "deny"}, "access_denied"),
    ],
)
def test_the_provider_alone_lets_nobody_in(web, provider, form, message):
    Accounts(web.archive).add("ana@example.org", Role.ADMIN)
    client = web.client(**provider)
    refused = client.get(visit_provider(client, **form))
    assert (refused.status_code, message in Page(refused).text) == (403, True)
    assert client.get("/api/videos").status_code == 401


def test_an_account_with_a_subject_belongs_to_that_person_alone(web, provider):
    accounts, client = Accounts(web.archive), web.client(**provider)
    accounts.add("ana@example.org", Role.VIEWER, subject="u2")
    assert client.get(visit_provider(client, sub="u1")).status_code == 403
    assert client.get(visit_provider(client, sub="u2")).status_code == 200
    accounts.change("ana@example.org", subject="u1")
    assert client.get("/api/videos").status_code == 401


def test_a_sign_in_ends_in_the_browser_that_began_it_on_any_replica(web, provider):
    Accounts(web.archive).add("ana@example.org", Role.VIEWER)
    first, second = web.client(**provider), web.client(**provider)
    callback = visit_provider(first, sub="u1")
    assert "began in another browser" in second.get(callback).text
    second.cookies = first.cookies
    assert second.get(callback).status_code == 200


def test_a_wrong_secret_or_a_dead_provider_is_named(web, provider):
    client = web.client(**provider | {"oidc_client_secret": "wrong"})
    assert "invalid_client" in client.get(visit_provider(client, sub="u1")).text
    dead = f"http://{HOST}:{free_ports(1)[0]}"
    client = web.client(**provider | {"oidc_issuer": dead, "token": TOKEN})
    answer = client.get("/login/oidc")
    assert (answer.status_code, dead in answer.text) == (502, True)
    assert client.post("/login", data={"token": TOKEN}).status_code == 200


def test_signing_out_voids_the_cookie_on_every_server(any_web):
    one, other = any_web.client(token=TOKEN), any_web.client(token=TOKEN)
    one.post("/login", data={"token": TOKEN})
    other.cookies = {"shotscribe": (cookie := one.cookies["shotscribe"])}
    assert other.get("/library").headers["cache-control"] == "no-store"
    assert other.get("/api/decks").status_code == 200
    stored = [any_web.archive.annotations.read(entry.key).data for entry in any_web.archive.annotations.list("access/")]
    assert [(TOKEN.encode() in data, cookie.encode() in data) for data in stored] == [(False, False)]

    changed = any_web.client(token=TOKEN[::-1])
    changed.cookies = other.cookies
    assert changed.get("/api/decks").status_code == 401
    one.post("/logout")
    assert other.get("/api/decks").status_code == 401


def test_a_sign_in_expires(web, monkeypatch):
    monkeypatch.setattr("shotscribe.web.users.TOKEN_SIGN_IN", timedelta(0))
    assert web.client(token=TOKEN).post("/login", data={"token": TOKEN}).status_code == 401


def test_the_single_token_signs_in_where_the_server_may_not_write(web, monkeypatch):
    def refuse(path, data):
        raise Forbidden(path)

    monkeypatch.setattr(web.archive.annotations, "write", refuse)
    client = web.client(token=TOKEN)
    assert client.post("/login", data={"token": TOKEN}).status_code == 200
    cookie = client.cookies["shotscribe"]
    client.post("/logout")
    assert client.get("/api/decks", headers={"Cookie": f"shotscribe={cookie}"}).status_code == 401


@pytest.mark.parametrize("ending", ["revoke", "remove", "sign-out"])
def test_a_token_and_its_sign_ins_can_be_ended(web, ending):
    headers, accounts, client = web.bearer("editor", "Ana"), Accounts(web.archive), web.client(token=TOKEN)
    sign_in(client, headers)
    if ending == "revoke":
        accounts.revoke_token(accounts.get("Ana").tokens[0].id)
    elif ending == "remove":
        accounts.remove("Ana")
        accounts.add("Ana", Role.ADMIN)
    else:
        assert SignIns(web.archive).end_all("Ana") == 1
    assert client.get("/api/decks").status_code == 401
    for server in (client, web.client()):
        assert server.get("/api/decks", headers=headers).status_code == (200 if ending == "sign-out" else 401)


def test_a_new_role_holds_for_those_signed_in(web):
    add_video(web.archive, "a.mp4", ["A dog."])
    client = web.client(token=TOKEN)
    assert edit_as(client, "Typed", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200
    sign_in(client, web.bearer("editor", "Ana"))
    assert edit_as(client, "Typed").status_code == 200
    Accounts(web.archive).change("ana", Role.VIEWER)
    assert edit_as(client, "Typed").status_code == 403
    assert [edit.author for edit in read_edits(web.archive, "a.mp4").edits] == ["Typed", "Ana"]


def test_damaged_accounts_shut_out_only_their_owners(web):
    headers, client = web.bearer("admin"), web.client(token=TOKEN)
    web.archive.annotations.write(PATH, b"{")
    assert client.get("/api/decks", headers=headers).status_code == 503
    assert client.get("/api/decks", headers={"Authorization": f"Bearer {TOKEN}"}).status_code == 200


def test_an_open_server_offers_a_sign_in_once_there_is_an_account(web):
    client = web.client()
    assert "/login" not in Page(client.get("/decks")).values("a", "href")
    headers = web.bearer("admin", "<i>Ana</i>")
    assert "/login" in Page(client.get("/decks")).values("a", "href")
    sign_in(client, headers)
    assert "Signed in as <i>Ana</i> (admin)" in Page(client.get("/decks")).text


def test_a_viewer_gets_every_page_without_the_controls_that_change_things(web):
    add_video(web.archive, "a.mp4", ["A dog."])
    save_deck(web.archive, Deck(id="dogs", slides=[Slide(key="a.mp4", end_s=1)]))
    editor, viewer, client = web.bearer("editor"), web.bearer("viewer"), web.client(token=TOKEN, uploads=True)
    controls = {
        "/?q=dog": ["data-add-to-deck"],
        "/video?key=a.mp4": ["data-edit", "data-add-to-deck", 'class="editing'],
        "/review": ["data-form", "data-confirm"],
        "/library": ["drop-zone"],
        "/decks": ["new-deck"],
        "/decks/dogs": ["data-move", "data-remove", "data-add-text", "data-delete"],
    }
    for url, marks in controls.items():
        for headers in (editor, viewer):
            page = client.get(url, headers=headers)
            assert page.status_code == 200
            assert [mark in page.text for mark in marks] == [headers is editor] * len(marks), url
