import pytest

from usvm._files.formats import read_tables
from usvm._files.options import Options


@pytest.fixture
def pieces():
    """Read a file as `usvm predict` does, and return the features and the labels of each piece."""

    def pieces(path, schema):
        result = []
        for table in read_tables(path, Options(), schema, whole=False):
            found, label = schema.locate(table)
            result.append((schema.features(table, found)[0], schema.labels(table, label)[0]))
        return result

    return pieces
