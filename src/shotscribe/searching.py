"""The index that the settings name, with the sentence encoder that `archive` may not import."""

from archive import layout
from archive.errors import InvalidInput, Unusable
from archive.search import Encoder, Index
from archive.search.embeddings import Embed
from archive.stores import open_store
from captioner.errors import ModelError
from captioner.sentences import ENCODER, SentenceEncoder
from shotscribe.errors import SettingsError
from shotscribe.settings import Settings


def open_index(settings: Settings) -> Index:
    encoder = Encoder(ENCODER, _load_encoder)
    root = open_store(settings.annotations_root).uri()
    if settings.opensearch_url:
        from archive.search.opensearch import OpenSearch

        try:
            return Index(OpenSearch(settings.opensearch_url, ENCODER, root), encoder)
        except InvalidInput as error:
            raise SettingsError(str(error)) from error
    from archive.search.embedded import Embedded

    return Index(Embedded(settings.cache / "index" / f"{layout.digest(root)}.sqlite", ENCODER), encoder)


def _load_encoder() -> Embed:
    try:
        return SentenceEncoder.load()
    except ModelError as error:
        raise Unusable(str(error)) from error
