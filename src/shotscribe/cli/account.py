"""`shotscribe account`."""

from typing import Annotated

import typer

from archive.access import Account, Accounts, Role, SignIns
from archive.library import Archive
from shotscribe.cli import flags
from shotscribe.cli.terminal import count, note, print_json, print_table, say
from shotscribe.settings import load_settings

ROLE_HELP = "A viewer looks, an editor also changes things, and an admin also sees embargoed videos."
SUBJECT_HELP = "The person's id (sub) at the OpenID provider, to match in place of a confirmed email address."

app = typer.Typer(help="Keep the named accounts and their roles.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The account's name: for a person, their email address.")]


@app.command()
def add(
    name: Name,
    role: Annotated[Role, typer.Option(case_sensitive=False, help=ROLE_HELP)] = Role.VIEWER,
    subject: Annotated[str, typer.Option(metavar="ID", help=SUBJECT_HELP, show_default=False)] = "",
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Add an account."""
    account = Accounts(_open(videos, annotations)).add(name, role, subject)
    _report(account, f"Added {account.name} as {account.role}.", json)


@app.command()
def change(
    name: Name,
    role: Annotated[Role | None, typer.Option(case_sensitive=False, help=ROLE_HELP)] = None,
    subject: Annotated[str | None, typer.Option(metavar="ID", help=SUBJECT_HELP)] = None,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Give an account another role or subject."""
    if role is None and subject is None:
        raise typer.BadParameter("give --role or --subject")
    account = Accounts(_open(videos, annotations)).change(name, role, subject)
    _report(account, f"Changed {account.name}, whose role is {account.role}.", json)


@app.command()
def remove(
    name: Name, videos: flags.Videos = None, annotations: flags.Annotations = None, json: flags.Json = False
) -> None:
    """Remove an account, with its tokens and sign-ins. Its edits stay."""
    archive = _open(videos, annotations)
    account = Accounts(archive).remove(name)
    SignIns(archive).end_all(account.name)
    _report(account, f"Removed {account.name} and {count(len(account.tokens), 'token')}.", json)


@app.command("sign-out")
def sign_out(
    name: Name, videos: flags.Videos = None, annotations: flags.Annotations = None, json: flags.Json = False
) -> None:
    """Sign an account out of every browser. Its tokens stay valid."""
    archive = _open(videos, annotations)
    account = Accounts(archive).get(name)
    ended = SignIns(archive).end_all(account.name)
    if json:
        print_json({"name": account.name, "ended": ended})
    else:
        say(f"Ended {count(ended, 'sign-in')} of {account.name}.")


@app.command("list")
def list_accounts(videos: flags.Videos = None, annotations: flags.Annotations = None, json: flags.Json = False) -> None:
    """List the accounts."""
    accounts = sorted(Accounts(_open(videos, annotations)).read().accounts, key=lambda account: account.name.lower())
    rows = [_describe(account) for account in accounts]
    if json:
        print_json({"accounts": rows})
    elif rows:
        print_table(["Name", "Role", "Tokens", "Subject"], [list(row.values()) for row in rows])
    else:
        note("There is no account. `shotscribe account add` makes one.")


def _open(videos: str | None, annotations: str | None) -> Archive:
    return load_settings(videos=videos, annotations=annotations).open_archive()


def _describe(account: Account) -> dict[str, object]:
    return {"name": account.name, "role": account.role, "tokens": len(account.tokens), "subject": account.subject}


def _report(account: Account, message: str, json: bool) -> None:
    if json:
        print_json(_describe(account))
    else:
        say(message)
