"use client";
import Link from "next/link";
import { useEffect, useState } from "react";

export default function Home() {
  const [clicks, setClicks] = useState(0);
  useEffect(() => void (window.hydrated = true), []);
  return (
    <main>
      <h1>Original</h1>
      <p id="rest">Plan <em>your</em> week</p>
      <button id="cta" onClick={() => setClicks(clicks + 1)}>
        {clicks ? <b>…</b> : <i>→</i>}
        {clicks < 2 ? "Sign up" : "Added to cart"}
      </button>
      <ul><li id="a">a</li><li id="b">b</li></ul>
      <form><input name="mail" /></form>
      <Link id="away" href="/about">About</Link>
    </main>
  );
}
