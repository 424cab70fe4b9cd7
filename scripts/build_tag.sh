#!/bin/sh
# Bundles and minifies the tag. The results are committed, so that installing needs no Node.js and
# users get the very bytes that were tested. A test fails while they are older than their source.
set -eu
export LC_ALL=C
cd "$(dirname "$0")/../pagebandit/service/snippet"

# Properties that neither the service, the loader nor the browser knows, and so may be shortened.
private='screen|veiled|missed|changes|displayed|first|waited|answered|announced|originals|replaced'
private="^($private|keep|undo|failed|taken)\$"

build() {
    npx --yes esbuild@0.28.2 "source/$1.js" --bundle --format="$2" --target=es2021 --minify \
        --mangle-props="$private" --log-level=warning |
        npx --yes terser@5.51.4 --toplevel --ecma 2020 --mangle \
            --compress passes=3,unsafe,unsafe_arrows,pure_getters >"built/$1.js"
}
build loader iife
build blocking iife
build main iife
build editing esm
cat source/*.js | sha256sum | cut -c1-64 >built/source.sha256
