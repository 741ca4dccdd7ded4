// What the page's scripts share. They are joined into one, with this first and page.js last.
// Names reach the document only as text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const { report, timeline } = data;
const main = document.querySelector("main");
const tip = document.getElementById("tip");

const LONGEST_TEXT = 600;

// ---- Text ----

// Shows the characters that would hide or reorder their neighbours.
function visible(text, longest = LONGEST_TEXT) {
  const cut = text.length > longest ? text.slice(0, longest) + "\u2026" : text;
  return cut.replace(/[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    (control) => "\\u" + control.charCodeAt(0).toString(16).padStart(4, "0"));
}

const scaled = (...units) => (value) => {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return `${value.toFixed(!unit || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2)} ${units[unit]}`;
};
const time = scaled("ns", "\u00b5s", "ms", "s");
const size = scaled("B", "kB", "MB", "GB", "TB", "PB");
const rate = scaled("B/s", "kB/s", "MB/s", "GB/s", "TB/s");
const percent = (value) => `${value.toFixed(1)}%`;
const number = (value) => Math.abs(value) >= 1e9 || (value && Math.abs(value) < 1e-3)
  ? value.toExponential(3) : value.toLocaleString("en-US");
const sum = (values) => values.reduce((a, b) => a + b, 0);
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

function hashOf(name) {
  let hash = 0;
  for (const letter of name.slice(0, 96)) hash = (hash * 31 + letter.codePointAt(0)) % 9973;
  return hash;
}

// ---- Elements ----

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function section(title, controls, content, hint) {
  return main.appendChild(element("section", {},
    element("div", { className: "title" }, element("h2", {}, title), ...controls), ...content,
    hint ? element("p", { className: "hint" }, hint) : ""));
}

function addTip(target, textAt) {
  target.onmousemove = (event) => {
    tip.textContent = textAt(event);
    tip.hidden = !tip.textContent;
    tip.style.left = "0";
    tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 24)}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  };
  target.onmouseleave = () => (tip.hidden = true);
}
