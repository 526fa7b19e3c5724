instructions:
  - Going by the picture alone, write down what is said in this video, and when.
  - This video has no sound. What is being said in each part of it?
  - Write the subtitles that this silent video would have.
  - Work out the speech from what you see, and give each sentence with its times.
  - The soundtrack is lost. Restore the spoken words, line by line, from the frames.
  - Watch the video and write a timed transcript of the words that go with it.
# For the caption reasoners. The example is about the bicycle in captions_system.jinja.
definition: work out what is probably said, as sentences with their spans of time
example_question: What is said?
example_answer: |-
  0.0 - 20.0 seconds, First the wheel has to come off.
  20.0 - 30.0 seconds, Now we put some air in.
