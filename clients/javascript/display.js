"use client";

import { createElement, useEffect } from "react";

/** Keeps the visitor's cookies and confirms the display, once the page is really seen. */
export function Display({ visit, cookies, beacon }) {
  useEffect(() => {
    function confirm() {
      if (document.hidden) return; // it is being prerendered, or is in a background tab
      document.removeEventListener("visibilitychange", confirm);
      for (const cookie of cookies) document.cookie = cookie;
      if (beacon) navigator.sendBeacon(beacon.url, beacon.body);
    }
    document.addEventListener("visibilitychange", confirm);
    confirm();
    return () => document.removeEventListener("visibilitychange", confirm);
  }, [cookies, beacon]);
  return beacon && createElement("span", { hidden: true, "data-pagebandit-visit": visit });
}
