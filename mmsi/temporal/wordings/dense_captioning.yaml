instructions:
  - Divide the video into its events, and describe each in one sentence.
  - What happens in this video, and when?
  - Write a timeline of the video, with a short caption for every event.
  - Tell somebody who cannot see this video what takes place, event by event, with the times.
  - List all that happens here in order, saying when each thing begins and ends.
  - Caption the video from beginning to end, starting a new caption whenever the activity changes.
# For the caption reasoners. The example is about the bicycle in captions_system.jinja.
definition: list the video's events, each with its span of time and a caption
example_question: What happens, and when?
example_answer: |-
  0.0 - 20.0 seconds, A woman takes the wheel off a bicycle.
  20.0 - 30.0 seconds, She pumps up the tyre.
