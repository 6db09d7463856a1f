{{ fail "this chart is switched off" }}
