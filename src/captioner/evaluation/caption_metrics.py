"""BLEU, METEOR, ROUGE-L and CIDEr, by pycocoevalcap."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.meteor.meteor import Meteor
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer import ptbtokenizer

from captioner.errors import CaptionerError
from captioner.evaluation.scores import Scores
from captioner.progress import print_status
from captioner.vocabulary import tokenise


def score_captions(candidates: Sequence[str], references: Sequence[Sequence[str]], *, meteor: bool = True) -> Scores:
    """Score one candidate for each image against its references. METEOR takes a minute to load."""
    has_java = shutil.which("java") is not None
    if not has_java:
        print_status("Java isn't installed, so METEOR is left out and a plain tokenizer stands in for Stanford's.")
        print_status("The other scores may differ from published ones in the third decimal.")
    sentences = [*candidates, *(caption for captions in references for caption in captions)]
    tokenised = iter(_stanford_tokens(sentences) if has_java else [" ".join(tokenise(text)) for text in sentences])
    hypotheses = {image: [next(tokenised)] for image in range(len(candidates))}
    expected = {image: [next(tokenised) for _ in captions] for image, captions in enumerate(references)}

    bleu, _ = Bleu(4).compute_score(expected, hypotheses, verbose=0)
    overall: dict[str, float | None] = {f"Bleu_{order}": score for order, score in enumerate(bleu, start=1)}
    overall["METEOR"] = Meteor().compute_score(expected, hypotheses)[0] if has_java and meteor else None
    per_image = {}
    for name, metric in (("ROUGE_L", Rouge()), ("CIDEr", Cider())):
        mean, each = metric.compute_score(expected, hypotheses)
        overall[name], per_image[name] = float(mean), each.tolist()
    return Scores(overall, per_image)


def _stanford_tokens(sentences: Sequence[str]) -> list[str]:
    """Tokenise with pycocoevalcap's Java tokenizer, through a pipe.

    Its own wrapper writes into the folder it is installed in, and pairs captions with the wrong images after one that
    holds a carriage return.
    """
    jar = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
    command = ["java", "-cp", str(jar), "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    text = "".join(
        " ".join(sentence.replace("|", " ").split()) + "\n" for sentence in sentences
    )  # METEOR splits on |||
    done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8", errors="replace", check=False)
    lines = done.stdout.split("\n")[:-1]
    if done.returncode or len(lines) != len(sentences):
        raise CaptionerError(
            f"Stanford's tokenizer gave {len(lines)} lines for {len(sentences)}: {done.stderr.strip()}"
        )
    return [" ".join(word for word in line.split(" ") if word not in ptbtokenizer.PUNCTUATIONS) for line in lines]
