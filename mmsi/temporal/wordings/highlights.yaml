instructions:
  - Which moments are the highlights for "{query}"? Rate each from 0 to 4.
  - Find the moments that show "{query}", and score each from 0 (poorly) to 4 (very well).
  - I am making a highlight reel about "{query}". Pick its moments, and rate each from 0 to 4.
  - A viewer searched for "{query}". Which moments should they see? Score each from 0 to 4.
  - Mark the times that match "{query}", and say on a scale of 0 to 4 how much each stands out.
  - Take the topic "{query}". Where does the video show it best? Give each moment 0 to 4 points.
# For the caption reasoners. The example is about the bicycle in captions_system.jinja.
definition: pick the moments that best show a given topic, and score each
example_question: Where is the bicycle repaired?
example_answer: The moments are at 10.0, 20.0 seconds. Their scores are 3.0, 4.0.
