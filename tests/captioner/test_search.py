import itertools
from collections import Counter

import pytest
import torch
from torch.testing import assert_close

from captioner.config import Channels, DecoderConfig
from captioner.decoders import DECODERS
from captioner.decoders.base import DecoderInput
from captioner.decoders.search import beam_search, sample
from captioner.vocabulary import END, Vocabulary

VOCABULARY = Vocabulary().extended(["a with cat mat sits"], 1)
NOUNS = {"cat", "mat", "sits"}


def tiny_decoder(kind, **settings):
    torch.manual_seed(1)
    config = DecoderConfig(kind, grid=(3, 3), width=8, embedding_width=8, attention_width=4, max_words=4, **settings)
    decoder = DECODERS[kind](config, Channels(4, 4), VOCABULARY).eval().requires_grad_(False)
    for weights in decoder.parameters():
        weights.normal_()  # large, so that the best first word is often not the best sentence's
    return decoder, DecoderInput(torch.randn(6, 9, 4), torch.randn(6, 4), torch.rand(6, 9))


def is_well_formed(words):
    counts = Counter(words)
    stutters = any(first == second for first, second in itertools.pairwise(words))
    return words[-1] in NOUNS and not stutters and all(counts[noun] <= 1 for noun in NOUNS)


def log_probability(decoder, inputs, words):
    numbers = torch.tensor([*VOCABULARY.encode(" ".join(words)), END]).expand(len(inputs.regions), 1, -1)
    return decoder(inputs, numbers).log_softmax(-1).gather(3, numbers[..., None]).sum(dim=(1, 2, 3))


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("length_power", [0.0, 1.0])
def test_a_wide_beam_finds_what_exhaustive_search_does(kind, length_power):
    decoder, inputs = tiny_decoder(kind, beam_width=400, length_power=length_power, summary_width=4)
    every = (itertools.product(VOCABULARY.words[2:], repeat=length) for length in range(1, 5))
    sentences = list(filter(is_well_formed, itertools.chain(*every)))
    totals = torch.stack([log_probability(decoder, inputs, words) for words in sentences], dim=1)
    lengths = torch.tensor([len(words) + 1 for words in sentences])
    best = (totals / lengths**length_power).argmax(dim=1)

    found = beam_search(decoder, inputs)

    assert [tuple(VOCABULARY.decode(words)) for words in found.words.tolist()] == [sentences[index] for index in best]
    assert_close(found.confidence, (totals / lengths)[range(6), best].exp())


def test_each_word_carries_the_attention_that_chose_it():
    decoder, inputs = tiny_decoder("guided", length_power=1.0)
    found, encoded = beam_search(decoder, inputs), decoder.encode(inputs)
    state, previous = decoder.start(encoded, 1), torch.full((6, 1), END)
    for position in range(found.words.shape[1]):
        _, attention, state = decoder.step(encoded, state, decoder.embed(previous))
        assert_close(found.attention[:, position], attention[:, 0])
        previous = found.words[:, position, None]


@pytest.mark.parametrize("favourite", ["a", "with", "cat", "<unknown>", "<end>"])
def test_no_model_can_repeat_itself_dangle_or_say_nothing(favourite):
    decoder, inputs = tiny_decoder("guided", beam_width=1)
    decoder.word_biases[VOCABULARY.words.index(favourite)] = 50
    searched, sampled = beam_search(decoder, inputs).words, sample(decoder, inputs, 20)[0].flatten(0, 1)
    for numbers in searched.tolist() + sampled.tolist():
        words = VOCABULARY.decode(numbers)
        assert is_well_formed(words)
        assert len(words) <= 4
        assert "<unknown>" not in words


def test_samples_come_as_often_as_their_stated_probability():
    decoder, inputs = tiny_decoder("soft")
    words, log_probabilities = sample(decoder, DecoderInput(*(part[:1] for part in inputs)), 4000)
    sentences = list(map(tuple, words[0].tolist()))
    commonest, count = Counter(sentences).most_common(1)[0]
    assert count / 4000 == pytest.approx(log_probabilities[0, sentences.index(commonest)].exp().item(), abs=0.03)


@pytest.mark.parametrize("kind", DECODERS)
def test_beam_search_reads_no_value_back_from_its_device(kind):
    decoder, inputs = tiny_decoder(kind)
    found = beam_search(
        decoder.to("meta"), DecoderInput(*(part.to("meta") for part in inputs))
    )  # reading a value raises here
    assert (found.words.shape, found.attention.shape) == ((6, 5), (6, 5, 9))
