"""`shotscribe embargo`."""

from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Annotated

import typer

from archive.access import Embargo, Embargoes
from archive.catalogue import Catalogue, parse_condition
from archive.errors import Conflict, Forbidden, InvalidInput, UnusableObject
from archive.identity import identify_video
from archive.identity.backfill import UnidentifiedVideos
from archive.library import Archive
from archive.stores.names import compose
from shotscribe.cli import flags
from shotscribe.cli.terminal import FAILED, as_wrong_usage, complain, count, note, plain, print_json, print_table, say
from shotscribe.settings import load_settings

WHERE_HELP = "Every video whose catalogue record meets this, now or later. Repeat it to demand more."
UNTIL_HELP = "The embargo's last day, as 2030-12-31, or its end, as 2030-12-31T18:00+01:00. UTC unless it says."


def embargo(
    keys: Annotated[list[str] | None, typer.Argument(metavar="KEY...", help="Paths below the videos root.")] = None,
    where: Annotated[list[str] | None, typer.Option(metavar="FIELD=VALUE", help=WHERE_HELP)] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help=UNTIL_HELP)] = None,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why, for the list.", show_default=False)] = "",
    lift: Annotated[bool, typer.Option("--lift", help="Remove the embargo instead.")] = False,
    listing: Annotated[bool, typer.Option("--list", help="List the embargoes.")] = False,
    videos: flags.Videos = None,
    annotations: flags.Annotations = None,
    json: flags.Json = False,
) -> None:
    """Hide videos, and all copies of them, from everybody but admins."""
    if [bool(keys), bool(where), listing].count(True) != 1 or (listing and lift):
        raise typer.BadParameter("give either a video's key, or --where, or --list")
    if (lift or listing) and (until is not None or reason):
        raise typer.BadParameter("--until and --reason are only for a new embargo")
    with as_wrong_usage("--where"):
        fields = [parse_condition(text).field for text in where or []]
    end = None if until is None else _parse_end(until)
    archive = load_settings(videos=videos, annotations=annotations).open_archive()
    embargoes = Embargoes(archive)
    if listing:
        return _list(embargoes, json)
    if where and not lift:
        with as_wrong_usage("--where"):  # a misspelt field would hide nothing
            Catalogue(archive.annotations).check_fields(fields)
    done: list[Embargo] = []
    failed = []
    for text in dict.fromkeys(keys or [""]):
        try:
            if lift:
                done += _lift(archive, embargoes, text, where)
            elif where:
                done.append(embargoes.add_where(where, end, reason))
            else:
                done.append(embargoes.add_key(_existing_key(archive, text), end, reason))
        except InvalidInput as error:
            failed.append({"key": text, "reason": str(error)})
            complain(plain(str(error)))
    if keys and not lift:  # only now, since reading a video can take minutes
        done = [each if each.identity else _with_identity(archive, embargoes, each) for each in done]
    _report(embargoes, done, failed, lift, json)
    if failed:
        raise typer.Exit(FAILED)
    return None


def _parse_end(text: str) -> datetime:
    try:
        end = datetime.fromisoformat(text.strip())
    except ValueError:
        message = f"{text!r} is no clear date; write it as 2030-12-31 or 2030-12-31T18:00+01:00"
        raise typer.BadParameter(message, param_hint="--until") from None
    with suppress(ValueError):  # a day alone counts whole
        end = datetime.combine(date.fromisoformat(text.strip()), time(23, 59, 59))
    end = end.replace(tzinfo=end.tzinfo or UTC)
    if end < datetime.now(UTC):
        raise typer.BadParameter(f"{text!r} is past; to end an embargo now, use --lift", param_hint="--until")
    return end


def _existing_key(archive: Archive, text: str) -> str:
    """Return the stored key of a video, annotated or not. A misspelt key is refused, as it would hide nothing."""
    with suppress(UnusableObject):
        key = archive.resolve_key(text)
        annotated = (found for found, _ in archive.list_sidecars(key))
        waiting = (entry.key for entry in archive.list_videos(key))
        for found in (each for keys in (annotated, waiting) for each in keys) if key else ():
            if compose(found) == compose(key):
                return found
    raise InvalidInput(f"There is no video called {text}. A key is a video's path below the videos root")


def _with_identity(archive: Archive, embargoes: Embargoes, embargo: Embargo) -> Embargo:
    """Read a video that no worker has identified, so that its copies are embargoed too."""
    key, cause = embargo.key, "the file that was annotated is not under the videos root"
    try:
        if (entry := archive.videos.stat(key)) and (identity := identify_video(archive, key)):
            UnidentifiedVideos(archive).recognise(archive.videos, entry, identity, lambda: None)
            return embargoes.add_key(key, embargo.until, embargo.reason, identity)
    except (Conflict, Forbidden, UnusableObject) as error:
        cause = str(error)
    note(f"warning: {key} is hidden, but its copies can't be recognised yet: {cause}")
    return embargo


def _lift(archive: Archive, embargoes: Embargoes, text: str, where: list[str] | None) -> list[Embargo]:
    lifted = embargoes.lift_where(where) if where else embargoes.lift_key(archive.resolve_key(text))
    for other in [] if where else embargoes.on(archive.resolve_key(text)):
        note(f"warning: {text} stays hidden by the embargo on {_subject(other)}")
    if not lifted:
        raise InvalidInput(f"There is no embargo on {' and '.join(where or [text])}. --list shows them all")
    return lifted


def _list(embargoes: Embargoes, json: bool) -> None:
    found = embargoes.read()
    if json:
        print_json(
            {"embargoes": [_describe(each) for each in found], "hidden": sorted(embargoes.hidden().composed_keys)}
        )
    elif found:
        rows = [(_subject(each), _end(each) + ("" if each.is_active else " (ended)"), each.reason) for each in found]
        print_table(["Embargo on", "Until", "Reason"], rows)
        note(f"They hide {count(len(embargoes.hidden().composed_keys), 'video')}, copies included.")
    else:
        note("There is no embargo.")


def _report(embargoes: Embargoes, done: list[Embargo], failed: list[dict[str, str]], lift: bool, json: bool) -> None:
    if json:
        print_json({"lifted" if lift else "embargoed": [_describe(each) for each in done], "failed": failed})
        return
    for each in done:
        if lift:
            say(f"Lifted the embargo on {_subject(each)}.")
        else:
            hidden = count(len(embargoes.hidden_by([each]).composed_keys), "video")
            say(f"Embargoed {_subject(each)} until {_end(each)}, which now hides {hidden}.")


def _describe(embargo: Embargo) -> dict[str, object]:
    stored = embargo.model_dump(mode="json", include={"key", "where", "until", "reason", "made_at"})
    return stored | {"key": embargo.key or None, "active": embargo.is_active}


def _subject(embargo: Embargo) -> str:
    return embargo.key or " and ".join(embargo.where)


def _end(embargo: Embargo) -> str:
    return f"{embargo.until:%Y-%m-%d %H:%M %Z}" if embargo.until else "further notice"
