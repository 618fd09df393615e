"""
Classifying text
================

``TfidfVectorizer`` makes wide, sparse rows, which suit the linear kernel. The documents here are
generated, with a few words of a topic among many common ones. Any list of strings would do.
"""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from mlsvm import OneVsRestSVC

TOPICS = {
    "cooking": "oven flour simmer garlic recipe butter salt pan fresh season",
    "sailing": "mast harbour anchor tide keel rudder salt wind crew fresh",
    "football": "goal striker referee penalty league tackle season crew score pitch",
    "music": "chord melody violin tempo chorus piano score pitch wind pan",
}
COMMON = "the a of and to in with after before very good new day time people first long small"

rng = np.random.default_rng(0)


def write_about(topic: str) -> str:
    """Return a jumble of words."""
    words = [*rng.choice(TOPICS[topic].split(), 3), *rng.choice(COMMON.split(), 15)]
    return " ".join(rng.permutation(words))


topics = rng.choice(list(TOPICS), 2000)
documents = [write_about(topic) for topic in topics]
train, test, y_train, y_test = train_test_split(documents, topics, random_state=0)

pipeline = make_pipeline(TfidfVectorizer(), OneVsRestSVC(kernel="linear")).fit(train, y_train)
print(f"Accuracy: {pipeline.score(test, y_test):.1%}")
print(pipeline.predict(["Simmer the garlic in butter", "The tide turned in the harbour"]))

# %%
# ``coef_`` has a row for each class. Its greatest weights are the words that speak for the class.

vectorizer, model = pipeline
vocabulary = vectorizer.get_feature_names_out()
for topic, weights in zip(model.classes_, model.coef_, strict=True):
    print(f"{topic}:", *vocabulary[weights.argsort()[::-1][:5]])
