"""A decoder's training objectives: the likelihood of people's captions, or CIDEr itself."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from captioner.data.cache import ChunkedRows
from captioner.data.captions import CaptionedImage
from captioner.decoders.base import Decoder, DecoderInput
from captioner.decoders.search import beam_search, sample
from captioner.training.cider import Cider
from captioner.training.loop import Objective
from captioner.training.recipe import TrainingConfig
from captioner.vocabulary import END, SPECIAL_WORDS, tokenise

PADDING = -100  # cross_entropy ignores it
MAX_TARGET_WORDS = 40
VALIDATION_BATCH = 50


class CaptionObjective(Objective):
    """Validates by CIDEr. `decoder_inputs` has a row for each `train` image, and then each `val` image."""

    metric = "CIDEr"
    network: Decoder

    def __init__(
        self,
        network: Decoder,
        decoder_inputs: ChunkedRows,
        train: Sequence[CaptionedImage],
        val: Sequence[CaptionedImage],
        training: TrainingConfig,
    ) -> None:
        super().__init__()
        self.network, self.decoder_inputs, self.training_settings = network, decoder_inputs, training
        self.first_val = len(train)
        self.val_references = [[tokenise(caption) for caption in image.captions] for image in val]
        self.val_cider = Cider(self.val_references)
        self.examples = self.prepare(train)

    def prepare(self, train: Sequence[CaptionedImage]) -> int:
        """Build the training examples, and return their number."""
        raise NotImplementedError

    def batch_inputs(self, images: Iterable[int]) -> DecoderInput:
        return DecoderInput(*self.decoder_inputs.gather(images, DecoderInput._fields, self.network.word_vectors.device))

    def validate(self) -> float:
        batches = torch.arange(self.first_val, len(self.decoder_inputs)).split(VALIDATION_BATCH)
        tokens = [
            row
            for batch in batches
            for row in beam_search(self.network, self.batch_inputs(batch.tolist())).words.tolist()
        ]
        return fmean(
            self.val_cider.scores([self.network.vocabulary.decode(words)], references)[0]
            for words, references in zip(tokens, self.val_references, strict=True)
        )


class LikelihoodObjective(CaptionObjective):
    """Cross-entropy of the reference words (Paper A's Eq. 7). An example is one caption."""

    def prepare(self, train: Sequence[CaptionedImage]) -> int:
        self.targets = [
            (number, torch.tensor([*self.network.vocabulary.encode(caption), END][:MAX_TARGET_WORDS]))
            for number, image in enumerate(train)
            for caption in image.captions
        ]
        self.mean_length = fmean(len(words) for _, words in self.targets)
        return len(self.targets)

    def batches(self, size: int) -> list[Tensor]:
        """Batch captions of similar length, which saves a third of the work on padding."""
        lengths = torch.tensor([len(words) for _, words in self.targets])
        batches = (lengths + 2 * torch.rand(len(lengths))).argsort().split(size)
        return [batches[index] for index in torch.randperm(len(batches))]

    def forward(self, examples: list[int]) -> Tensor:
        inputs = self.batch_inputs(self.targets[example][0] for example in examples)
        words = pad_sequence([self.targets[example][1] for example in examples], True, PADDING).to(
            inputs.regions.device
        )
        logits = self.network(inputs, words.clamp_min(END)[:, None])
        smoothing = self.training_settings.label_smoothing
        total = F.cross_entropy(logits.flatten(0, 2), words.flatten(), reduction="sum", label_smoothing=smoothing)
        return total / (len(examples) * self.mean_length)  # a word weighs the same in a short batch and a long one


class SelfCriticalObjective(CaptionObjective):
    """Self-critical training (Rennie et al. 2017). An example is one image.

    A sample's baseline is the mean reward of the image's other samples.
    """

    def prepare(self, train: Sequence[CaptionedImage]) -> int:
        self.references = [[_with_end_token(tokenise(caption)) for caption in image.captions] for image in train]
        self.cider = Cider(self.references)
        return len(train)

    def forward(self, examples: list[int]) -> Tensor:
        count = self.training_settings.self_critical_samples
        tokens, log_probabilities = sample(self.network, self.batch_inputs(examples), count)
        decode = self.network.vocabulary.decode
        rewards = log_probabilities.new_tensor(
            [
                self.cider.scores([_with_end_token(decode(words)) for words in samples], self.references[image])
                for image, samples in zip(examples, tokens.tolist(), strict=True)
            ]
        )
        return self_critical_loss(log_probabilities, rewards)


def self_critical_loss(log_probabilities: Tensor, rewards: Tensor) -> Tensor:
    """Return a loss with REINFORCE's gradient. Both arguments are [images, samples].

    Its value is minus the mean reward, which is worth plotting.
    """
    baselines = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    surrogate = -((rewards - baselines) * log_probabilities).mean()
    return surrogate - surrogate.detach() - rewards.mean()


def _with_end_token(words: list[str]) -> list[str]:
    """Append the end token, so that a caption that breaks off in mid-phrase earns less."""
    return [*words, SPECIAL_WORDS[END]]
