"""The frames that Chromium paints, which is all that a visitor can see."""

import base64
import io

import numpy as np
from PIL import Image

RED, GREEN, BLUE = range(3)


class Film:
    def __init__(self, page):
        self._page, self._frames = page, []
        self._session = page.context.new_cdp_session(page)
        self._session.on("Page.screencastFrame", self._keep)
        self._session.send("Page.startScreencast", {"format": "png"})

    def _keep(self, frame):
        self._frames.append((frame["metadata"]["timestamp"], frame["data"]))
        self._session.send("Page.screencastFrameAck", {"sessionId": frame["sessionId"]})

    def pixels(self, channel):
        """For each frame, its time in seconds and how many of its pixels are mainly this colour."""
        counts = []
        for time, data in self._frames:
            image = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB"), int)
            lead = image[..., channel] - np.delete(image, channel, 2).max(2)
            counts.append((time, int((lead > 40).sum())))
        return counts

    def has(self, channel):
        return any(count for _, count in self.pixels(channel))

    def stop(self):
        self._session.remove_listener("Page.screencastFrame", self._keep)
        self._session.detach()
