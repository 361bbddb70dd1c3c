import pytest

from cotejar import Usage
from cotejar.model import Reply, Stop
from cotejar.models.embedded.model import LocalModel


@pytest.fixture
def embedded(monkeypatch):
    """Has the embedded model go on with these texts, repeating the last, and gives the requests that it got."""

    def writing(*texts):
        async def complete(self, request):
            requests.append(request)
            return Reply(texts[min(len(requests), len(texts)) - 1] + "\n```", Stop.END, Usage(1, 1, 1))

        requests = []
        monkeypatch.setattr(LocalModel, "complete", complete)
        return requests

    return writing
