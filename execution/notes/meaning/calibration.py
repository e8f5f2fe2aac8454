"""The process that first runs a new model, confined as the worker will be, and measures how its vectors behave."""

import json

from ...sandbox import confine
from .encoder import Encoder
from .files import cause_of

import numpy as np  # isort: skip  (after `encoder`, which keeps it to one thread)

_RIDGE = 0.5
# Model-written requests, which teach a model what a person's own notes might answer. The two lists share
# their subjects, so that what is learnt is the kind of question. A multilingual model carries that to other languages.
_OWN_LIFE = """
When is the plumber coming? | Where did I put the spare keys? | What did the electrician charge?
Who is our accountant? | When does my visa run out? | What time is the parents' evening?
Which tyres did we buy? | Where is the fuse box? | How much did I spend on the holiday?
What was the name of that physiotherapist? | When is the invoice due? | Who borrowed the projector?
What did we decide about the kitchen? | When is Anna's party? | Which seat did I reserve?
What is the meter reading? | When was the gutter last cleaned? | How many vacation days do I have left?
What size does my wife wear? | Where are we meeting on Sunday? | Who is picking up the kids?
What is our budget for it? | When does the lease end? | Which vitamins am I taking?
What did the doctor say about my back? | Where is the conference? | When is the next board meeting?
What is the client's address? | How much is left on the loan? | Did I pay the fine?
What did I get Paul for Christmas? | When is the horse being shod? | Which room is the interview in?
Who has the van? | What time does the ferry leave? | When do the guests arrive?
Which filter does our vacuum take? | Is the tutor paid? | What is the deadline for the grant?
Where did we eat in Rome? | How often do I change the aquarium water?
Who is in charge of the migration project? | When is the delivery? | What was the quote for the fence?
What is my membership number? | Where is the manual for the oven? | When is the baby's appointment?
What do I weigh? | Which bus do I take to work? | How long is our stay? | 우리 회의가 언제였지? | 내 열쇠 어디에 뒀지?
我的快递什么时候到? | Wann kommt der Handwerker? | ¿Cuánto pagué por la reparación? | Где мои документы?
Who sold us the house?
"""
_GENERAL = """
What does a plumber do? | How does a lock work? | Who discovered electricity?
What is double-entry bookkeeping? | Which countries need a visa for China? | Why do children need sleep?
What are tyres made of? | What is a fuse? | Where is the best place for a holiday?
Is physiotherapy effective? | What is an invoice? | How do projectors work?
Who invented the microwave oven? | Where do birthday candles come from?
What is the safest seat on a plane? | How long is a light year? | When did the Roman Empire fall?
How many days are in a leap year? | What is the capital of Peru? | Who painted the Mona Lisa?
Who won the World Cup in 2010? | What is inflation? | What is the difference between a lease and a licence?
Which vitamins are in carrots? | What causes back pain? | Where is Mount Fuji?
When was the telephone invented? | How does compound interest work? | Why is Christmas in December?
How long do horses live? | What is a good interview question? | Who is the author of Moby-Dick?
How big is the largest ship? | Can fish feel pain? | What is 12 percent of 80?
How do I write a loop in Bash? | What does HTTP 404 mean? | How do you boil an egg?
How many people live in Rome? | How are you? | What can you do? | Hello there! | Thanks a lot
What is your name? | Are you there? | Nice weather, isn't it? | What do you think about art?
Did you sleep well? | Can you help me? | What is your favourite film? | 잘 지냈어? | 지구는 왜 둥글어? | 长城有多长?
Wie funktioniert ein Motor? | ¿Quién fue Napoleón? | Что такое фотосинтез? | Who started Microsoft?
"""
OWN_LIFE, GENERAL = (table.strip().replace("\n", " | ").split(" | ") for table in (_OWN_LIFE, _GENERAL))


def main(draft: str) -> None:
    """Prints an `error`, or a `result` with the manifest's measured fields."""
    confine.restrict([draft], False)
    try:
        encoder = Encoder(draft)
        vectors = np.array([encoder(text) for text in (*OWN_LIFE, *GENERAL)], np.float64)
    except Exception as error:  # The runtime's errors have no common class.
        cause, limit = cause_of(error), confine.MEMORY_LIMIT >> 20
        print(json.dumps({"error": f"the model does not run in {limit} MiB ({cause}); choose another with --model"}))
        return
    own = vectors[: len(OWN_LIFE)]
    unrelated = float((own @ own.T)[np.triu_indices(len(own), 1)].mean())
    # Ridge regression, towards 1 for the user's own life and -1 for the rest.
    middle = vectors.mean(axis=0)
    centred, labels = vectors - middle, np.repeat([1.0, -1.0], [len(OWN_LIFE), len(GENERAL)])
    kernel = centred @ centred.T + _RIDGE * (1 - unrelated) * np.eye(len(labels))
    weights = centred.T @ np.linalg.solve(kernel, labels - labels.mean())
    own_life = [*weights.tolist(), float(labels.mean() - middle @ weights)]
    print(json.dumps({"result": {"unrelated": unrelated, "own_life": own_life}}))
