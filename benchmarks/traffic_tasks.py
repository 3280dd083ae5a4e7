"""Tasks whose traffic is unlike their labelled rows. The rules were designed on the `DESIGN` list alone."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from benchmarks.common import shared
from benchmarks.pile_tasks import Draw, Task
from benchmarks.texts import STRANGER


@dataclass(frozen=True)
class Chatbot:
    """Its builders' texts are the labelled rows. Half of its traffic is the pile, and half is to test on."""

    name: str

    def draw(self, seed):
        train, traffic = (pd.read_csv(shared(f"hint3/{self.name}_{part}.csv")) for part in ("train", "test"))
        traffic = traffic.sample(frac=1, random_state=seed)
        pile, test = traffic[::2], traffic[1::2]
        known, strangers = test[test.label != STRANGER], test[test.label == STRANGER]
        parts = train.sentence, train.label, pile.sentence, pile.label != STRANGER
        parts += known.sentence, known.label, strangers.sentence, pile.label
        return Draw(*(part.to_numpy(bool if part.dtype == bool else object) for part in parts))


@dataclass(frozen=True)
class Typical:
    """Of 30 rows of each class, only the 10 nearest to their mean are labelled."""

    task: Task

    def draw(self, seed):
        draw, kept = self.task.draw(seed, each=30), []
        for label in np.unique(draw.y):
            rows = np.flatnonzero(draw.y == label)
            X = draw.X[rows].toarray() if sparse.issparse(draw.X) else draw.X[rows]
            kept += list(rows[np.argsort(np.linalg.norm(X - X.mean(axis=0), axis=1))[:10]])
        return draw._replace(X=draw.X[kept], y=draw.y[kept])


@dataclass(frozen=True)
class Blurred:
    """There are 10 labels a class. Each row of the traffic is mixed with up to 40% of a stranger."""

    task: Task

    def draw(self, seed):
        draw, random = self.task.draw(seed, each=10), np.random.default_rng(seed)
        others = draw.pile[~draw.is_known]
        has_unit_rows = np.allclose(np.linalg.norm(draw.X, axis=1), 1, atol=1e-3)

        def blurred(X):
            mixed = X + random.uniform(0, 0.4, (len(X), 1)) * (random.choice(others, len(X)) - X)
            return normalize(mixed) if has_unit_rows else mixed

        return draw._replace(
            **{name: blurred(getattr(draw, name)) for name in ("pile", "X_test", "strangers")}
        )


DESIGN = {
    "A mattress shop's chatbot": Chatbot("sofmattress"),
    "CLINC150, even intents, typical labels": Typical(Task("clinc150 pretrained 0", 15, 1200)),
    "MNIST digits, typical labels": Typical(Task("mnist", 5, 1200)),
    "CLINC150, even intents, blurred traffic": Blurred(Task("clinc150 pretrained 0", 15, 1200)),
    "EMNIST small letters, blurred traffic": Blurred(Task("emnist lower", 6, 1200)),
}
REPORTED = {
    "A health shop's chatbot": Chatbot("curekart"),
    "BANKING77, typical labels": Typical(Task("banking77 pretrained", 15, 1200)),
    "EMNIST capitals, typical labels": Typical(Task("emnist upper", 6, 1200)),
    "BANKING77, blurred traffic": Blurred(Task("banking77 pretrained", 15, 1200)),
    "ISOLET speech, blurred traffic": Blurred(Task("isolet", 12, 800)),
}
