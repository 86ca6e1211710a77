import pytest

from captioner.vlm.sentence import clean_sentence, is_finished


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        (" a dog  runs", "A dog runs."),
        ("A dog runs. It is brown.", "A dog runs."),
        ("A dog runs\n\nDetails: it is brown.", "A dog runs."),
        ("In this image we can see a Roman arch.", "A Roman arch."),
        ("In the picture, there are two boats.", "Two boats."),
        ("The image shows a rocket on its pad.", "A rocket on its pad."),
        ("A picture of a harbour at dusk.", "A harbour at dusk."),
        ("A picture of a woman hangs on the wall.", "A picture of a woman hangs on the wall."),
        ("A picture frame on a wall.", "A picture frame on a wall."),
        ("A black and white photograph of a surfer.", "A black and white photograph of a surfer."),
        ("A U.S. flag on St. Paul's, 3.5 metres up. More.", "A U.S. flag on St. Paul's, 3.5 metres up."),
        ('A sign says "Stop!" Then more.', 'A sign says "Stop!"'),
        ("A bus with the number 22. It is red.", "A bus with the number 22."),
        ('A title reads "The End. Thank you". More.', 'A title reads "The End. Thank you".'),
        ('A title reads "The End', 'A title reads "The End".'),
        ("A man is watching TV. He sits.", "A man is watching TV."),
    ],
)
def test_an_answer_becomes_one_plain_sentence(answer, sentence):
    assert clean_sentence(answer) == sentence


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        ("A desk with a lamp, a phone, a comp", "A desk with a lamp, a phone."),
        ("A man holds a rifle, and he is wearing a", "A man holds a rifle."),
        ("A man holds a rifle and", "A man holds a rifle."),
        ("A black and white photo of a soldier by a row of", "A black and white photo of a soldier by a row."),
        ("A man is standing in the middle of a", "A man is standing in the middle."),
        ("A man holds a rifle.", "A man holds a rifle."),
    ],
)
def test_an_answer_cut_short_loses_its_unfinished_clause(answer, sentence):
    assert clean_sentence(answer, truncated=True) == sentence


def test_only_a_sentences_end_stops_the_model():
    assert all(map(is_finished, [" on a table.", ' says "Stop."', " a table\n"]))
    assert not any(map(is_finished, [" on a table", " near St.", " a U.", " is 3.", " reads WWW.", ' says "Stop.']))
