"""The report's terms, in the words that explain them where they stand."""

TERMS = {
    "sti": "speaking target identification: whom “you” means",
    "pcr": "pronoun coreference resolution: whom “he” or “she” means",
    "mean": "of the tasks",
    "verbal": "turns with the right words and speaker",
    "nonverbal": "people with the right box and name",
    "matched": "Matched: paired with a gold turn or box. Only those are scored.",
    "baselines": "Chance picks a participant at random; the previous speaker is whoever spoke before the last turn.",
    "prior": "The prior is a small model of turn-taking and names, whose answer is weighed with the model's.",
    "failed": "no answer could be had or read",
    "wrong_last_speaker": "the last turn went to the wrong person",
    "referent_not_found": "the person meant was not heard or seen",
    "wrong_reasoning": "the cues were right, and the choice was wrong",
    "undetermined": "the corpus has no gold cues to tell which step went wrong",
}
