"""Collections of raw texts with their labels. docs/results/text-and-images.md says where each comes from."""

import gettext
import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.common import shared

STRANGER = "NO_NODES_DETECTED"  # the label of a row that is never of a class
LONG_TEXTS = 200  # of a class, at most
PROGRAMS = {
    "uk": "appstream bash binutils gettext-tools gnupg2 gtk20-properties procps-ng psql-15 tar "
    "xkeyboard-config",
    "ja": "apt coreutils dpkg elfutils glib20 make net-tools pg_dump-15 shadow system-config-printer wget",
}
APHORISMS = (
    "art book computer education friendship future ill knowledge love polit time truth war wealth work"
)


def requests(data, half=None):
    table = pd.read_csv(shared(f"{data}.csv")).query("label != 'oos'")
    if half is not None:
        table = table[table.label.isin(sorted(set(table.label))[int(half) :: 2])]
    return zip(table.text, table.label, strict=True)


def chatbot(name):
    """What its builders wrote, together with its traffic."""
    table = pd.concat([pd.read_csv(shared(f"hint3/{name}_{part}.csv")) for part in ("train", "test")])
    return zip(table.sentence, table.label, strict=True)


def posts():
    """The even newsgroups. Only the counts of their words are at hand, so the words are in random order."""
    counts, arrays = sparse.load_npz(shared("newsgroups20.npz")), np.load(shared("newsgroups20.npz"))
    vocabulary, y, random = arrays["vocabulary"], arrays["y"], np.random.default_rng(0)
    for code, group in list(enumerate(arrays["groups"]))[::2]:
        for post in counts[random.permutation(np.flatnonzero(y == code))[:LONG_TEXTS]]:
            yield " ".join(random.permutation(np.repeat(vocabulary[post.indices], post.data))), group


def reuters():
    """The stories of 100 words or more that have one topic."""
    folder, taken = Path(os.environ["NLTK_DATA"], "corpora/reuters"), {}
    for name, *topics in map(str.split, (folder / "cats.txt").read_text().splitlines()):
        words = (folder / name).read_text("latin-1").split()
        if len(topics) == 1 and len(words) >= 100:
            taken[topics[0]] = taken.get(topics[0], 0) + 1
            if taken[topics[0]] <= LONG_TEXTS:
                yield " ".join(words), topics[0]


def messages(language):
    """The translated messages of some Debian programs, each labelled by its program."""
    for program in PROGRAMS[language].split():
        catalogue = gettext.translation(program, "/usr/share/locale", [language])._catalog
        found = [text for key, text in catalogue.items() if key and len(text.encode()) >= 40]
        for text in np.random.default_rng(0).permutation(found)[:500]:
            yield " ".join(text.split()), program


def aphorisms():
    """Debian's fortunes-ru, each labelled by its topic, and without the line that names its author."""
    for topic in APHORISMS.split():
        for saying in Path("/usr/share/games/fortunes/ru", topic).read_text().split("\n%\n"):
            yield " ".join(saying.partition("\n\t\t--")[0].split()), topic


def collection(name, *details):
    """Each text once, and the labels."""
    reader = {reader.__name__: reader for reader in (requests, chatbot, posts, reuters, messages, aphorisms)}
    table = pd.DataFrame(reader[name](*details), columns=["text", "label"]).drop_duplicates("text")
    table = table[table.text != ""]
    return table.text.to_numpy(object), table.label.to_numpy(str)
