"""What a temporal task asks of a model: one of six wordings, then the form of the answer."""

import hashlib

from mmsi.tasks import TASKS

WORDING_COUNT = 6

WORDINGS = {
    "grounding": (
        'When does this happen in the video: "{query}"?',
        'Find the part of the video that shows "{query}".',
        'Here is a description of one moment: "{query}". When does it begin, and when is it over?',
        'I want to cut out the scene in which this happens: "{query}". Where should I cut?',
        'Which stretch of time fits the words "{query}" best?',
        'Search the video for "{query}" and tell me from when to when it can be seen.',
    ),
    "dense_captioning": (
        "Divide the video into its events, and describe each in one sentence.",
        "What happens in this video, and when?",
        "Write a timeline of the video, with a short caption for every event.",
        "Tell somebody who cannot see this video what takes place, event by event, with the times.",
        "List all that happens here in order, saying when each thing begins and ends.",
        "Caption the video from beginning to end, starting a new caption whenever the activity changes.",
    ),
    "step_localization": (
        "Which steps are carried out in this video, and when?",
        "Break the procedure in the video into steps, and name each in a few words.",
        "I want to repeat what is done here. List the steps in order, with their times.",
        "Find where each step of the task begins and ends, and say what is done in it.",
        "Turn this video into a list of short instructions, each with the time at which it is shown.",
        "Make a chapter for every step of the work in this video, titled by its action.",
    ),
    "summarization": (
        "Which moments sum up this video best? Rate the importance of each from 1 to 5.",
        "Choose the moments for a short summary of the video, and score each from 1 (minor) to 5 (essential).",
        "Somebody has time for only a few frames of this video. Pick them, and rate each from 1 to 5.",
        "Find the key moments of the video, and say on a scale of 1 to 5 how much each matters.",
        "Make a storyboard of this video: give the times of its frames, and weigh each from 1 to 5.",
        "Which moments could not be left out of a digest of the video? Score them from 1 to 5.",
    ),
    "highlights": (
        'Which moments are the highlights for "{query}"? Rate each from 0 to 4.',
        'Find the moments that show "{query}", and score each from 0 (poorly) to 4 (very well).',
        'I am making a highlight reel about "{query}". Pick its moments, and rate each from 0 to 4.',
        'A viewer searched for "{query}". Which moments should they see? Score each from 0 to 4.',
        'Mark the times that match "{query}", and say on a scale of 0 to 4 how much each stands out.',
        'Take the topic "{query}". Where does the video show it best? Give each moment 0 to 4 points.',
    ),
    "speech_transcription": (
        "Going by the picture alone, write down what is said in this video, and when.",
        "This video has no sound. What is being said in each part of it?",
        "Write the subtitles that this silent video would have.",
        "Work out the speech from what you see, and give each sentence with its times.",
        "The soundtrack is lost. Restore the spoken words, line by line, from the frames.",
        "Watch the video and write a timed transcript of the words that go with it.",
    ),
}

# By the task's kind of answer. They hold no example times, which a weak model would copy and a parser then accept.
FORMS = {
    "span": "Answer with the start and end time, as: START - END seconds.",
    "events": "Write one line for each, as: START - END seconds, TEXT.",
    "moments": "Give all the timestamps in seconds, then all their scores in the same order.",
}


def instruction(task: str, query: str | None, wording: int) -> str:
    """`wording` runs from 0 to 5."""
    return f"{WORDINGS[task][wording].format(query=query or '')} {FORMS[TASKS[task].answer]}"


def wording_of(sample_id: str) -> int:
    """Depends on the sample alone, so that every run, and training, asks it in the same words."""
    return int.from_bytes(hashlib.sha256(sample_id.encode()).digest()[:4]) % WORDING_COUNT
