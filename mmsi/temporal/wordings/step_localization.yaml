instructions:
  - Which steps are carried out in this video, and when?
  - Break the procedure in the video into steps, and name each in a few words.
  - I want to repeat what is done here. List the steps in order, with their times.
  - Find where each step of the task begins and ends, and say what is done in it.
  - Turn this video into a list of short instructions, each with the time at which it is shown.
  - Make a chapter for every step of the work in this video, titled by its action.
# For the caption reasoners. The example is about the bicycle in captions_system.jinja.
definition: list the steps of the procedure, each with its span of time and a short name
example_question: Which steps are carried out?
example_answer: |-
  0.0 - 20.0 seconds, remove the wheel.
  20.0 - 30.0 seconds, pump up the tyre.
