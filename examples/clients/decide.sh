#!/bin/sh
# Needs PAGEBANDIT_URL, and PAGEBANDIT_KEY from `pagebandit keys create my-server`.
set -e
call() {
  curl -sS --fail-with-body --max-time 5 -H "Authorization: Bearer $PAGEBANDIT_KEY" \
    -d "$2" "$PAGEBANDIT_URL/v1/experiments/spring-sale/$1"
}
call decide '{"visitor": "customer-1", "context": {"source": "ads"}}'
call convert '{"visitor": "customer-1", "id": "order-1", "value": 20}'
