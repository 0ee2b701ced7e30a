//go:build e2e

package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestImage builds the Dockerfile and runs the result. It needs root, and no registry: the builder image is
// a stand-in made of this machine's Go.
func TestImage(t *testing.T) {
	b := newBuildah(t)
	mounts := b.makeBuilder(t, "localhost/builder")
	b.run(t, slices.Concat([]string{"build", "--pull=never", "--isolation=chroot", "--tag=localhost/toolmend",
		"--build-arg=GO_IMAGE=localhost/builder", "--build-arg=VERSION=1.2.3-test"}, mounts, []string{".."})...)
	container := b.run(t, "from", "--pull=never", "localhost/toolmend")

	config := b.run(t, "inspect", "--format={{.OCIv1.Config.User}} {{.OCIv1.Config.Entrypoint}}", container)
	if config != "65532:65532 [/toolmend]" {
		t.Errorf("the user and entrypoint are %s", config)
	}
	root := b.run(t, "mount", container)
	if _, err := os.Stat(root + caBundle); err != nil {
		t.Errorf("no CA roots: %v", err)
	}
	program, err := elf.Open(root + "/toolmend")
	if err != nil {
		t.Fatal(err)
	}
	defer program.Close()
	if program.Section(".interp") != nil {
		t.Error("the binary is not static")
	}

	if version := b.run(t, "run", "--isolation=chroot", container, "--", "/toolmend", "--version"); !strings.Contains(version, "1.2.3-test") {
		t.Errorf("the version is %q", version)
	}
	if demo := b.run(t, "run", "--isolation=chroot", container, "--", "/toolmend", "demo"); !strings.Contains(demo, "stand-in") {
		t.Errorf("the demo printed:\n%s", demo)
	}
}

const caBundle = "/etc/ssl/certs/ca-certificates.crt"

// buildah holds the flags that keep its images apart from the machine's.
type buildah []string

func newBuildah(t *testing.T) buildah {
	dir := t.TempDir()
	return buildah{
		"--root=" + dir + "/root", "--runroot=" + dir + "/run", "--storage-driver=vfs",
		"--registries-conf=" + putFile(t, dir+"/registries.conf", ""),
	}
}

func (b buildah) run(t *testing.T, args ...string) string {
	t.Helper()
	return programOutput(t, "buildah", slices.Concat(b, args)...)
}

// makeBuilder commits an image with a shell and CA roots. It returns the flags that mount Go and its caches
// into a build, which is much cheaper than copying them.
func (b buildah) makeBuilder(t *testing.T, image string) (mounts []string) {
	container := b.run(t, "from", "scratch")
	root := b.run(t, "mount", container)
	libraries := regexp.MustCompile(`/\S+`).FindAllString(programOutput(t, "ldd", "/bin/sh"), -1)
	programOutput(t, "cp", append([]string{"--parents", "--dereference", "--target-directory=" + root, "/bin/sh", caBundle}, libraries...)...)
	if err := os.Mkdir(filepath.Join(root, "tmp"), 0o777); err != nil {
		t.Fatal(err)
	}
	b.run(t, "config", "--env=PATH=/goroot/bin:/bin", "--env=HOME=/tmp", "--env=GOTOOLCHAIN=local", "--env=GOPROXY=off",
		"--env=GOMODCACHE=/modules", "--env=GOCACHE=/cache", container)
	b.run(t, "commit", "--rm", container, image)

	programOutput(t, "go", "mod", "download")
	for variable, target := range map[string]string{"GOROOT": "/goroot:ro", "GOMODCACHE": "/modules:ro", "GOCACHE": "/cache"} {
		mounts = append(mounts, "--volume="+programOutput(t, "go", "env", variable)+":"+target)
	}
	return mounts
}

// programOutput runs a program that must succeed.
func programOutput(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, out, stderr.String())
	}
	return strings.TrimSpace(string(out))
}
