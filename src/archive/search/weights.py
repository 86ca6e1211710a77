"""Every number that ranking uses. A shot's score is a sum, to which a good description of its picture adds about 0.3.

`benchmarks/search_tuning.py` prints the best values for those that validation data can decide.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class VectorScale:
    """Puts one encoder's cosines on the common scale. A cosine at or below its floor is noise, and adds nothing."""

    text_floor: float  # between a query's sentence and a keyframe
    text_weight: float  # multiplies the excess over that floor
    like_floor: float  # between two shots that look alike
    still_floor: float  # between a still and a keyframe of the shot that it came from
    copy_floor: float  # between keyframes of two copies of a shot, whose pixels are then compared


SIGLIP_SCALE = VectorScale(text_floor=0.065, text_weight=6, like_floor=0.65, still_floor=0.7, copy_floor=0.84)
MINILM_SCALE = VectorScale(text_floor=0.3, text_weight=1, like_floor=0.4, still_floor=0.7, copy_floor=0.8)

# This share of a SigLIP query's match with the average picture is taken out. Random letters match little else.
AVERAGE_PICTURE_SHARE = 0.5
# A SigLIP query that lies this far along a language's direction is in that language. "A street in Prague" has 0.15.
MIN_LANGUAGE_COMPONENT = 0.16
MEAN_KEYFRAME_SHARE = 0.4  # of a shot's cosine is the mean over its keyframes, and the rest is the best keyframe's
SAME_PICTURE_WEIGHT = 0.6  # for a cosine of 1 with an example shot or a still

# Each of these is shared out among the query's words, the rarer taking more.
CAPTION_WEIGHT = 0.06
UNSURE_CAPTION_WEIGHT = 0.03  # also for a caption that a person has corrected
CONCEPT_WEIGHTS = (0.04, 0.06, 0.08, 0.1)  # by the concept's grade of score, from the lowest
TEXT_WEIGHT = 0.12  # speech, screen text, labels, edits, titles and descriptions
NAME_WEIGHT = 0.8  # added to that for a word that the model seldom uses, as no picture can stand in for a name

TITLE_FACTOR = 0.5  # a title or file name speaks of the video, and not of each shot
DESCRIPTION_FACTOR = 0.3  # so does a description, whose many words each say less
COMPOUND_PART_FACTOR = 0.25  # for a word that begins or ends a longer one
PART_OF_WORD_FACTOR = 0.5  # for a Thai, Lao, Khmer or Burmese word that is found only inside a longer one

EDITS_BONUS = 0.9  # when a shot's correction and tags hold every word of the query
TITLE_BONUS = 0.5  # when its video's title and key do; less for words that the model often uses
TEXT_PHRASE_WEIGHT = 0.5  # times DESCRIPTION_FACTOR in a description
CAPTION_PHRASE_WEIGHT = 0.02
SUBJECT_WEIGHT = 0.4  # times the prominence
