"""What a decoder is trained for: the likelihood of people's captions, or CIDEr itself."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from captioner.data.cache import Rows
from captioner.data.captions import CaptionedImage
from captioner.decoders.base import Decoder, View
from captioner.decoders.search import beam_search, sample
from captioner.training.cider import Cider
from captioner.training.loop import Objective
from captioner.training.recipe import Training
from captioner.vocabulary import END, SPECIAL_WORDS, tokenise

PADDING = -100  # cross_entropy ignores it
LONGEST_TARGET = 40
VALIDATION_BATCH = 50


class CaptionObjective(Objective):
    """`views` has a row for each of the `train` images, and then for each of `val`."""

    metric = "CIDEr"
    network: Decoder

    def __init__(
        self,
        network: Decoder,
        views: Rows,
        train: Sequence[CaptionedImage],
        val: Sequence[CaptionedImage],
        training: Training,
    ) -> None:
        super().__init__()
        self.network, self.views, self.training_settings = network, views, training
        self.first_val = len(train)
        self.val_references = [[tokenise(caption) for caption in image.captions] for image in val]
        self.val_cider = Cider(self.val_references)
        self.examples = self.prepare(train)

    def prepare(self, train: Sequence[CaptionedImage]) -> int:
        """Makes the examples, and counts them."""
        raise NotImplementedError

    def view(self, images: Iterable[int]) -> View:
        return View(*self.views.gather(images, View._fields, self.network.word_vectors.device))

    def validate(self) -> float:
        batches = torch.arange(self.first_val, len(self.views)).split(VALIDATION_BATCH)
        said = [row for batch in batches for row in beam_search(self.network, self.view(batch.tolist())).words.tolist()]
        return fmean(
            self.val_cider.scores([self.network.vocabulary.decode(words)], references)[0]
            for words, references in zip(said, self.val_references, strict=True)
        )


class Likelihood(CaptionObjective):
    """Paper A's Eq. 7. An example is one caption."""

    def prepare(self, train: Sequence[CaptionedImage]) -> int:
        self.targets = [
            (number, torch.tensor([*self.network.vocabulary.encode(caption), END][:LONGEST_TARGET]))
            for number, image in enumerate(train)
            for caption in image.captions
        ]
        self.mean_length = fmean(len(words) for _, words in self.targets)
        return len(self.targets)

    def batches(self, size: int) -> list[Tensor]:
        """Captions of like length go together, which saves a third of the work on padding."""
        lengths = torch.tensor([len(words) for _, words in self.targets])
        batches = (lengths + 2 * torch.rand(len(lengths))).argsort().split(size)
        return [batches[index] for index in torch.randperm(len(batches))]

    def forward(self, examples: list[int]) -> Tensor:
        view = self.view(self.targets[example][0] for example in examples)
        words = pad_sequence([self.targets[example][1] for example in examples], True, PADDING).to(view.regions.device)
        logits = self.network(view, words.clamp_min(END)[:, None])
        smoothing = self.training_settings.label_smoothing
        total = F.cross_entropy(logits.flatten(0, 2), words.flatten(), reduction="sum", label_smoothing=smoothing)
        return total / (len(examples) * self.mean_length)  # a word weighs the same in a short batch and a long one


class SelfCritical(CaptionObjective):
    """Rennie et al. 2017, with the mean of an image's other samples as the baseline. An example is one image."""

    def prepare(self, train: Sequence[CaptionedImage]) -> int:
        self.references = [[_closed(tokenise(caption)) for caption in image.captions] for image in train]
        self.cider = Cider(self.references)
        return len(train)

    def forward(self, examples: list[int]) -> Tensor:
        count = self.training_settings.self_critical_samples
        said, log_probabilities = sample(self.network, self.view(examples), count)
        decode = self.network.vocabulary.decode
        rewards = log_probabilities.new_tensor(
            [
                self.cider.scores([_closed(decode(words)) for words in samples], self.references[image])
                for image, samples in zip(examples, said.tolist(), strict=True)
            ]
        )
        return self_critical_loss(log_probabilities, rewards)


def self_critical_loss(log_probabilities: Tensor, rewards: Tensor) -> Tensor:
    """Both are [images, samples]. The value is minus the mean reward, which is worth plotting; the gradient is
    that of REINFORCE."""
    baselines = (rewards.sum(dim=1, keepdim=True) - rewards) / (rewards.shape[1] - 1)
    surrogate = -((rewards - baselines) * log_probabilities).mean()
    return surrogate - surrogate.detach() - rewards.mean()


def _closed(words: list[str]) -> list[str]:
    """With the end as a word, a caption that breaks off in mid-phrase earns less."""
    return [*words, SPECIAL_WORDS[END]]
