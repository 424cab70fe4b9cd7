// The pages of next/ as a single-page app, whose second route comes late.
import { lazy, Suspense, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { BrowserRouter, Link, Route, Routes } from "react-router";

const About = lazy(async () => {
  await new Promise((done) => setTimeout(done, 500));
  return { default: () => <main><h1>About</h1><p id="rest">Us</p></main> };
});

function Home() {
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
      <Link id="away" to="/about">About</Link>
    </main>
  );
}

createRoot(document.getElementById("root")).render(
  <BrowserRouter>
    <Suspense>
      <Routes><Route path="/" element={<Home />} /><Route path="/about" element={<About />} /></Routes>
    </Suspense>
  </BrowserRouter>,
);
