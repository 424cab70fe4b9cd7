"""A Flask page over plain HTTP. It needs PAGEBANDIT_URL and PAGEBANDIT_KEY."""

import json
import os
import re
from http.client import HTTPException
from urllib.request import Request, urlopen

from flask import Flask, after_this_request, g, render_template_string, request

app = Flask(__name__)
URL, KEY = os.environ["PAGEBANDIT_URL"], os.environ["PAGEBANDIT_KEY"]
PAGE = """<!doctype html><h1>{{ values.title }}</h1>
<meta data-pagebandit-visit="{{ visit }}">
<script>(function shown() {
  if (document.hidden) return document.addEventListener("visibilitychange", shown, { once: true });
  const body = JSON.stringify({ visit: {{ visit | tojson }}, event: "display" });
  navigator.sendBeacon({{ url | tojson }} + "/v1/convert", body);
})()</script>"""


def decide(experiment, control):
    """The visit's id and the page's values, which are `control` if no answer comes in time."""
    visitor = request.cookies.get("pb_visitor", "")
    if not re.fullmatch("[0-9a-f-]{32,36}", visitor):  # so that nobody can pose as a customer
        visitor = g.setdefault("pb_visitor", os.urandom(16).hex())
    query = request.query_string.decode(errors="replace")
    question = {
        "visitor": visitor,
        "confirm": True,
        "user_agent": request.headers.get("User-Agent", ""),
        "accept_language": request.headers.get("Accept-Language", ""),
        "address": request.remote_addr or "",
        "arrival": {"query": query, "referrer": request.referrer or ""},
        "preview_link": query if request.args.get("pb_preview", "off") != "off" else "",
    }

    @after_this_request
    def keep_visitor(response):
        response.set_cookie("pb_visitor", visitor, max_age=180 * 86400, samesite="Lax")
        response.headers["Cache-Control"] = "private, no-cache"
        return response

    url, headers = f"{URL}/v1/experiments/{experiment}/decide", {"Authorization": f"Bearer {KEY}"}
    try:
        with urlopen(Request(url, json.dumps(question).encode(), headers), timeout=0.5) as response:
            answer = json.load(response)
    except (OSError, ValueError, HTTPException) as error:
        app.logger.warning("pagebandit: %s", error)
        return "uncounted", control
    # A variant of {} leaves the page as it is.
    changed = {feature: value for feature, value in answer["values"].items() if value != {}}
    return answer["visit"], control | changed


@app.get("/")
def landing_page():
    visit, values = decide("spring-sale", {"title": "Spring sale"})
    return render_template_string(PAGE, visit=visit, values=values, url=URL)
