// Stands in for the loader where the tag is `<script src=".../pagebandit.js?experiment=NAME">`. The
// service sends this and the script as one file, and puts `experiment=NAME` in place of NAME.
import { attempt } from "./attempt.js";
import { load } from "./load.js";

const { dataset, src } = document.currentScript;
attempt(() => load(dataset, dataset.service || src.split("/pagebandit.js")[0], NAME));
