instructions:
  - Which moments sum up this video best? Rate the importance of each from 1 to 5.
  - Choose the moments for a short summary of the video, and score each from 1 (minor) to 5 (essential).
  - Somebody has time for only a few frames of this video. Pick them, and rate each from 1 to 5.
  - Find the key moments of the video, and say on a scale of 1 to 5 how much each matters.
  - 'Make a storyboard of this video: give the times of its frames, and weigh each from 1 to 5.'
  - Which moments could not be left out of a digest of the video? Score them from 1 to 5.
# For the caption reasoners. The example is about the bicycle in captions_system.jinja.
definition: pick the moments that sum up the video, and score each
example_question: Which moments sum it up?
example_answer: The moments are at 10.0, 20.0 seconds. Their scores are 3.0, 5.0.
