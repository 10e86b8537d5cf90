#compdef varve
_varve() {
	local -a found=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}")"})
	if (($#found)); then compadd -a found; else compset -P '--*='; _files; fi
}
if [[ $funcstack[1] == _varve ]]; then _varve; else compdef _varve varve; fi
