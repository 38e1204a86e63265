"""Why a model gave a score."""

from dataclasses import dataclass

_SHOWN = 15


@dataclass(frozen=True, repr=False)
class Explanation:
    """Named parts that add up to the log-odds of the class `towards`, the strongest first."""

    towards: str
    probability: float
    parts: list[tuple[str, float]]

    @property
    def log_odds(self) -> float:
        return sum(value for _, value in self.parts)

    def __repr__(self) -> str:
        lines = [f"P({self.towards}) = {self.probability:.4f}, log-odds {self.log_odds:+.3f}"]
        lines += [f"{value:+8.3f}  {name}" for name, value in self.parts[:_SHOWN]]
        if rest := [value for _, value in self.parts[_SHOWN:]]:
            lines.append(f"{sum(rest):+8.3f}  ({len(rest)} more)")
        return "\n".join(lines)
