package budget

import "testing"

func TestBudgetIsNeverZeroByDefault(t *testing.T) {
	if limit := New(0).Limit; limit < 1<<20 {
		t.Errorf("the limit is %d", limit)
	}
}

func TestSizeClassesWasteAtMostAQuarter(t *testing.T) {
	sizes := map[int]int{}
	for size := 1; size < 8<<20; size += 1 + size/97 {
		rounded, class := sizeClass(size)
		if again, _ := sizeClass(rounded); rounded < size || rounded > max(size+size/4+1, 1<<10) || again != rounded || class < 0 {
			t.Fatalf("%d becomes %d in class %d, and that becomes %d", size, rounded, class, again)
		}
		if other, ok := sizes[class]; ok && other != rounded {
			t.Fatalf("class %d has buffers of %d and of %d bytes", class, other, rounded)
		}
		sizes[class] = rounded
	}
}
