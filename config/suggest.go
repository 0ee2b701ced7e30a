package config

// suggest returns " (did you mean X?)" for the nearest candidate, or "" if none is near.
func suggest(lead, word string, candidates []string) string {
	if best := nearest(word, candidates); best != "" {
		return " (did you mean " + lead + best + "?)"
	}
	return ""
}

// nearest returns the candidate that word is most likely a typo of, or "".
func nearest(word string, candidates []string) string {
	best, least := "", min(len(word)/3, 3)+1
	for _, c := range candidates {
		if len(word) > len(c)+least {
			continue
		}
		if d := distance(word, c); d < least {
			best, least = c, d
		}
	}
	return best
}

// distance counts the bytes inserted, deleted, replaced or swapped with a neighbour between a and b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			if i == 0 || j == 0 {
				d[i][j] = i + j
				continue
			}
			d[i][j] = min(d[i-1][j], d[i][j-1], d[i-1][j-1]) + 1
			if a[i-1] == b[j-1] {
				d[i][j] = d[i-1][j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				d[i][j] = min(d[i][j], d[i-2][j-2]+1)
			}
		}
	}
	return d[len(a)][len(b)]
}
