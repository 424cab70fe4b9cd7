#!/bin/sh
# Bundles and minifies the tag. The results are committed, so that installing needs no Node.js and
# users get the very bytes that were tested. A test fails while they are older than their source.
set -eu
export LC_ALL=C
cd "$(dirname "$0")/../pagebandit/service/snippet"

# Properties that neither the service nor the browser knows, and so may be shortened. Pasted loaders
# share some with the script, so short_names.json keeps each short name for good.
private='screen|veiled|missed|changes|seen|displayed|first|waited|answered|announced|originals'
private="$private|replaced|keep|undo|failed|taken|options|landing|calls|stored|post|ask|asked"
private="^($private|answer|hide|veil|expire|late|startClock)\$"

build() {
    npx --yes esbuild@0.28.2 "source/$1.js" --bundle --format="$2" --target=es2021 --minify \
        --mangle-props="$private" --mangle-cache=short_names.json --outfile=built/bundle.js \
        --log-level=warning
    npx --yes terser@5.51.4 built/bundle.js --ecma 2020 --mangle \
        --compress passes=3,unsafe,unsafe_arrows,pure_getters >"built/$1.js"
}
build main iife
build loader iife
build blocking iife
build editing esm
rm built/bundle.js
cat source/*.js | sha256sum | cut -c1-64 >built/source.sha256
