"""For the service's relay, until it reads with `protocols.OpenAi`."""

from cotejar.models.hosted.protocols import OpenAi

read = OpenAi.read
