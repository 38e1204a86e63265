"""What `parse_mail` costs, on the corpus and on the worst shapes: `python -m benchmarks.mail`."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from streamnb import parse_mail
from streamnb.mail.budget import Budget
from streamnb.mail.parser import MAX_BYTES

TAGS = Budget().tags - 10  # just within the limit


def filled(unit, size=MAX_BYTES):
    return unit * (size // len(unit))


def numbered(template, n):
    return "".join(template.format(i) for i in range(n))


def html(markup):
    return f"Content-Type: text/html\n\n{markup}"


def styled(sheet, markup):
    return html(f"<style>{sheet}</style>{markup}")


def multipart(parts, boundary="b"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/mixed; boundary={boundary}\n\n{body}"


def wrapper(report, original="\nx"):
    attached = f"Content-Type: message/rfc822; x-spam-type=original\n\n{original}"
    return multipart([f"\n{report}", attached], f"b{len(original)}")


def all_at_once():
    """The costliest shapes, each within its own limit."""
    heads = [f"Content-Type: a/{i}{';a*=b' * 45}\n" for i in range(700)]
    copies = html("<p>" + numbered("<b {}>", 150) + "<p>x" * 400)
    deep = styled(filled("p>", 55_000) + "p{color:red}", filled("<div>", 9_000_000))
    return multipart([*heads, copies, deep])


BASE64 = "Content-Transfer-Encoding: base64\n\n"
NESTED = "Content-Type: multipart/mixed; boundary={0}-\n\n--{0}-\n"
SHAPES = {
    "short words": lambda: filled("\nab"),
    "links": lambda: filled("http://www.a.b/"),
    "undeclared charset": lambda: filled("\xe0\xe1\xe2\xe3\xe4 "),
    "bad bytes": lambda: "Content-Type: text/plain; charset=gbk\n\n" + filled("\x81 "),
    "flowed lines": lambda: (
        "Content-Type: text/plain; format=flowed; delsp=yes\n\n" + filled("a \n")
    ),
    "padded base64": lambda: BASE64 + filled("aa="),
    "base64 in short lines": lambda: BASE64 + filled("a\n"),
    "base64 in long lines": lambda: BASE64 + filled("a" * 39 + "\n"),
    "many headers": lambda: filled("a:\n"),
    "one long header": lambda: "Received: " + filled("a-"),
    "encoded words": lambda: filled("To:" + "=?x?q?=E0=E1=E2=E3?=a" * 50 + "\n"),
    "subject tags": lambda: "Subject: spam " + filled("(*"),
    "parameters": lambda: multipart(f'Content-Type: a/b;a{i}="{";" * 990}\n' for i in range(999)),
    "many parameters": lambda: multipart(
        f"Content-Type: a/{i}{';a*=b' * 190}\n" for i in range(999)
    ),
    "many parts": lambda: multipart([""] * 2_000_000),
    "many charsets": lambda: multipart(["\n" + "\xe0\xe1\xe2\xe3\xe4 " * 1600] * 999),
    "deep multiparts": lambda: numbered(NESTED, 150_000),
    "deep and large": lambda: numbered(NESTED, 300) + filled("\n--"),
    "deep messages": lambda: filled("Content-Type: message/rfc822\n\n"),
    "long boundary": lambda: multipart([filled("-")], "-" * 900),
    "wrappers": lambda: wrapper("a\n" * 9000, wrapper(" " * 19_000, wrapper("x", filled("ab ")))),
    "deep tags": lambda: html(filled("<div>")),
    "stray end tags": lambda: html("<span>" * 5000 + filled("</x>")),
    "deep tables": lambda: html(filled("<table><td>")),
    "misnested tags": lambda: html(filled("<b><div><a></b>")),
    "bare brackets": lambda: html(filled("<")),
    "null characters": lambda: html(filled("\0")),
    "wide characters": lambda: html(filled("\x80")),
    "entities": lambda: html(filled("&am")),
    "unclosed formatting": lambda: html(numbered('<p><font color="#{}">x', 300_000)),
    "small unclosed formatting": lambda: html("<p>" + numbered("<b {}>", 200) + "<p>x" * 400),
    "copied attributes": lambda: html(f"<p><b {numbered('{:x} ', 500)}>" + "<p>x" * 490),
    "a long copied attribute": lambda: html(f"<p><a href={'a' * 9_000_000}>" + "<p>x" * 9000),
    "one tag's attributes": lambda: html(f"<p x='>' {numbered('a{} ', 1_000_000)}>"),
    "many tags' attributes": lambda: html(
        "".join(f"<p {numbered(f'a{i}x{{}} ', 20)}>" for i in range(TAGS))
    ),
    "merged attributes": lambda: html(numbered("<body a{0} b{0} c{0} d{0}>", TAGS)),
    "many tag names": lambda: html(numbered("<a{}>", TAGS)),
    "many HTML parts": lambda: multipart([html("<div>" * TAGS)] * 200),
    "small HTML parts": lambda: multipart(
        [html("<style>p{color:red}</style><p>" + "ab " * 3000)] * 999
    ),
    "descendant selectors": lambda: styled("a div div div{color:red}", "<a>" + "<div>" * TAGS),
    "sibling selectors": lambda: styled("p~p~p:nth-child(2n){color:red}" * 50, "<p>" * TAGS),
    "many rules": lambda: styled(numbered("p{{color:#{:03}}}", 5000), "<p>" * TAGS),
    "many selectors": lambda: styled(filled("p,", 90_000) + "p{color:red}", "<p>"),
    "a long selector": lambda: styled(filled("* ", 90_000) + "{color:red}", "<div>" * TAGS),
    "nested selectors": lambda: styled(":not(" * 9000 + ")" * 9000 + "{color:red}", "<p>"),
    "substring selectors": lambda: styled(
        f"[a*={'a' * 5000}b]{{color:red}}", f"<p a={'a' * 900_000}>"
    ),
    "nested blocks": lambda: styled(filled("@media{", 90_000), "<p>"),
    "nested rules": lambda: styled("p{" + filled("a:b{}", 90_000), "<p>"),
    "a large sheet": lambda: styled(filled("p{color:red}"), "<p>"),
    "all at once": all_at_once,
    "inline styles": lambda: html(numbered('<p style="color:#{:06};font:1px a">x', 300_000)),
}


def cost(shape):
    """Processor seconds, and megabytes above the process's peak so far."""
    parse_mail(html("\xe0\xe1\xe2\xe3\xe4").encode("latin-1"))  # for the imports
    raw = SHAPES[shape]().encode("latin-1")[:MAX_BYTES]
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    parse_mail(raw)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return time.process_time() - start, grown / 1000


def main(shapes):
    print("| Shape | Seconds | MB |\n|---|---|---|")
    for shape in shapes or SHAPES:
        with ProcessPoolExecutor(1, get_context("fork")) as process:
            seconds, megabytes = process.submit(cost, shape).result()
        print(f"| {shape} | {seconds:.2f} | {megabytes:.0f} |", flush=True)
    if not shapes:
        from benchmarks import data

        raws, start = data.mail()[0], time.process_time()
        for raw in raws:
            parse_mail(raw)
        print(f"\nThe corpus: {(time.process_time() - start) / len(raws) * 1e6:.0f} µs a mail")


if __name__ == "__main__":
    main(sys.argv[1:])
