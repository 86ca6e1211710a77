"""Trains a bridge and its adapters on the likelihood of captions under the language model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from captioner.bridge.decoder import END, START, BridgeDecoder
from captioner.bridge.search import beam_search
from captioner.data.cache import ChunkedRows
from captioner.data.captions import CaptionedImage
from captioner.decoders.base import DecoderInput
from captioner.training.cider import Cider
from captioner.training.loop import Objective
from captioner.training.text_examples import FeatureShifter
from captioner.vocabulary import tokenise

MAX_CAPTION_TOKENS = 32
MAX_PACKED_CAPTIONS = 5
VALIDATION_BATCH = 32
_PHOTO = r"(?:photo|photograph|picture|image|shot)"
FILLER = re.compile(
    rf"^(?:(?:this|that|there|here|it) (?:is|are) )?"
    rf"(?:(?:an? |the )?(?:(?:black and white|old|vintage|blurry) )*{_PHOTO} (?:of|shows|showing) )?"
    rf"| (?:in|on) (?:this|the) (?:{_PHOTO}|foreground|background)\b"
)


def plain_caption(caption: str) -> str:
    """Lower-case a caption and remove filler such as "a photo of", which isn't true of a video's frame."""
    return FILLER.sub("", " ".join(tokenise(caption)))


@dataclass(frozen=True)
class TextExamples:
    """Sentences with no picture, and what is needed to make features for them."""

    sentences: Sequence[str]
    embeddings: Tensor  # [sentences, C]
    donors: Sequence[int]  # the training pictures whose features may be shifted
    donor_embeddings: Tensor  # [donors, C], of their first captions
    shifter: FeatureShifter


class BridgeObjective(Objective):
    """An example is one caption. Those of one picture are packed behind a single prompt, which halves their cost.

    `inputs` has a row for each of the `train` images, and then for each of `val`.
    """

    metric = "CIDEr"

    def __init__(
        self,
        decoder: BridgeDecoder,
        inputs: ChunkedRows,
        train: Sequence[CaptionedImage],
        val: Sequence[CaptionedImage],
        text: TextExamples | None,
    ) -> None:
        super().__init__()
        self.network, self.decoder, self.inputs, self.text = decoder.bridge, decoder, inputs, text
        self.pictures = len(train)
        # A source is a training picture, or from `pictures` on a sentence.
        captions = [image.captions for image in train] + [[sentence] for sentence in (text.sentences if text else ())]
        self.targets = [
            (source, [*decoder.encode(plain_caption(caption))[:MAX_CAPTION_TOKENS], END])
            for source, of_source in enumerate(captions)
            for caption in of_source
        ]
        self.examples = len(self.targets)
        self.mean_length = fmean(len(tokens) for _, tokens in self.targets)
        self.val_references = [[tokenise(caption) for caption in image.captions] for image in val]

    def batches(self, size: int) -> list[Tensor]:
        """Keep each picture's captions together, and batch pictures whose captions have a similar mean length."""
        sources = torch.tensor([source for source, _ in self.targets])
        lengths = torch.tensor([float(len(tokens)) for _, tokens in self.targets])
        keys = sources.bincount(lengths) / sources.bincount().clamp_min(1)
        batches = (keys.double() + 2 * torch.rand(len(keys)))[sources].argsort(stable=True).split(size)
        return [batches[index] for index in torch.randperm(len(batches))]

    def forward(self, examples: list[int]) -> Tensor:
        packs = []
        for source, of_source in groupby((self.targets[example] for example in examples), lambda target: target[0]):
            captions = [tokens for _, tokens in of_source]
            starts = range(0, len(captions), MAX_PACKED_CAPTIONS)
            packs += [(source, captions[start : start + MAX_PACKED_CAPTIONS]) for start in starts]
        # Single captions and packs differ too much in length to be padded together.
        parts = [[pack for pack in packs if (len(pack[1]) > 1) == several] for several in (False, True)]
        total = torch.stack([self._summed_loss(part) for part in parts if part]).sum()
        return total / (len(examples) * self.mean_length)

    def validate(self) -> float:
        cider, captions = Cider(self.val_references), []
        for batch in torch.arange(self.pictures, len(self.inputs)).split(VALIDATION_BATCH):
            with torch.compiler.set_stance("force_eager"):  # compiling for the search takes longer than it saves
                beams = beam_search(self.decoder, self.decoder.prompt(self._gather(batch.tolist()))[0])
            best = beams.tokens[torch.arange(len(batch)), beams.log_probabilities.argmax(dim=1).cpu()]
            captions += [tokenise(self.decoder.decode(tokens)) for tokens in best.tolist()]
        return fmean(cider.scores([words], refs)[0] for words, refs in zip(captions, self.val_references, strict=True))

    def _gather(self, pictures: Sequence[int]) -> DecoderInput:
        return DecoderInput(*self.inputs.gather(pictures, DecoderInput._fields, self.decoder.device))

    def _features(self, sources: Sequence[int]) -> DecoderInput:
        """Return each picture's features. A sentence gets a random donor's, shifted to match it."""
        if self.text is None:
            return self._gather(sources)
        numbers = torch.tensor(sources)
        is_sentence, donors = numbers >= self.pictures, torch.randint(len(self.text.donors), numbers.shape)
        inputs = self._gather(torch.where(is_sentence, torch.tensor(self.text.donors)[donors], numbers).tolist())
        old = self.text.donor_embeddings[donors]
        new = torch.where(is_sentence[:, None], self.text.embeddings[(numbers - self.pictures).clamp_min(0)], old)
        return self.text.shifter.shift(inputs, old.to(self.decoder.device), new.to(self.decoder.device))

    def _summed_loss(self, packs: Sequence[tuple[int, list[list[int]]]]) -> Tensor:
        model, device = self.decoder.language_model, self.decoder.device
        prompt, _ = self.decoder.prompt(self._features([source for source, _ in packs]))
        length = prompt.shape[1]
        # For each token that is read: its caption's number from 1, its position, the token, and the one after it.
        rows = [
            torch.tensor(
                [
                    (number, length + place, token, after)
                    for number, tokens in enumerate(captions, start=1)
                    for place, (token, after) in enumerate(pairwise(tokens))
                ]
            )
            for _, captions in packs
        ]
        numbers, positions, tokens, following = pad_sequence(rows, True).to(device).unbind(2)
        owners = F.pad(numbers, (length, 0))
        mask = ((owners[:, :, None] == owners[:, None]) | (owners[:, None] == 0)).tril()
        prompt_positions = torch.arange(length, device=device).expand(len(packs), -1)
        embeddings = torch.cat([prompt, model.embed_tokens(tokens)], dim=1)
        hidden = model(embeddings, torch.cat([prompt_positions, positions], dim=1), mask, None, self.decoder.adapters)
        # The prompt's last position predicts the first token of each of its captions.
        is_real, is_first = tokens != START, positions == length
        states = torch.cat([hidden[:, length - 1][is_first.nonzero()[:, 0]], hidden[:, length:][is_real]])
        targets = torch.cat([tokens[is_first], following[is_real]])
        return F.cross_entropy(model.lm_head(states).float(), targets, reduction="sum")
