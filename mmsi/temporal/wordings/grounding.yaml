instructions:
  - 'When does this happen in the video: "{query}"?'
  - Find the part of the video that shows "{query}".
  - 'Here is a description of one moment: "{query}". When does it begin, and when is it over?'
  - 'I want to cut out the scene in which this happens: "{query}". Where should I cut?'
  - Which stretch of time fits the words "{query}" best?
  - Search the video for "{query}" and tell me from when to when it can be seen.
# For the caption reasoners. The example is about the bicycle in captions_system.jinja.
definition: find the one span of time in which a given thing happens
example_question: When is the tyre pumped up?
example_answer: 20.0 - 30.0 seconds.
