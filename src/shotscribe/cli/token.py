"""`shotscribe token`."""

from typing import Annotated

import typer

from archive.access import Account, Accounts, Token
from shotscribe.cli import flags
from shotscribe.cli.terminal import note, print_json, print_table, say
from shotscribe.settings import load_settings

app = typer.Typer(help="Keep the API tokens, each of which acts as an account.")


@app.command()
def create(
    account: Annotated[str, typer.Argument(metavar="ACCOUNT", help="The account whose name and role it gets.")],
    label: Annotated[str, typer.Option(metavar="TEXT", help="What it is for.", show_default=False)] = "",
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Make a token, and print it this once."""
    accounts = _open(videos, annotations)
    owner = accounts.get(account)
    token, secret = accounts.create_token(account, label)
    if json:
        print_json(_describe(owner, token) | {"token": secret})
    else:
        say(secret)
        note(f"It acts as {owner.name} ({owner.role}) and can't be shown again. Its id, to revoke it, is {token.id}.")


@app.command()
def revoke(
    token: Annotated[str, typer.Argument(metavar="ID", help="The token's id, or the token itself.")],
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Void a token, and the sign-ins that were made with it."""
    owner, revoked = _open(videos, annotations).revoke_token(token)
    if json:
        print_json(_describe(owner, revoked))
    else:
        say(f"Revoked the token {revoked.id} of {owner.name}.")


@app.command("list")
def list_tokens(videos: flags.Videos = None, annotations: flags.Annotations = None, json: flags.Json = False) -> None:
    """List the tokens, without their secrets."""
    accounts = _open(videos, annotations).read().accounts
    rows = [_describe(account, token) for account in accounts for token in account.tokens]
    if json:
        print_json({"tokens": rows})
    elif rows:
        print_table(["Id", "Account", "Role", "Made", "Label"], [list(row.values()) for row in rows])
    else:
        note("There is no token. `shotscribe token create` makes one.")


def _open(videos: str | None, annotations: str | None) -> Accounts:
    return Accounts(load_settings(videos=videos, annotations=annotations).open_archive())


def _describe(owner: Account, token: Token) -> dict[str, object]:
    made_at = token.made_at.isoformat(timespec="seconds")
    return {"id": token.id, "account": owner.name, "role": owner.role, "made_at": made_at, "label": token.label}
