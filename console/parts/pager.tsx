import type { ComponentChild, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { numberText } from '../format.ts';

interface PagerProps {
  index: number;
  more: boolean;
  go(index: number): void;
  children: ComponentChild;
}

/** Its buttons are never `disabled`, which would take the keyboard's focus away at the last page. */
export function Pager({ index, more, go, children }: PagerProps): ComponentChild {
  if (index === 0 && !more) return null;
  return (
    <footer class="pager">
      <span class="muted">{children}</span>
      <button type="button" aria-disabled={index === 0} onClick={() => index > 0 && go(index - 1)}>
        Previous
      </button>
      <button type="button" aria-disabled={!more} onClick={() => more && go(index + 1)}>
        Next
      </button>
    </footer>
  );
}

/** One page of a list that may shrink under it, and the control that turns the pages. */
export function usePaging<T>(items: T[], size: number): [shown: T[], pager: VNode] {
  const [wanted, go] = useState(0);
  const last = Math.max(Math.ceil(items.length / size) - 1, 0);
  const index = Math.min(wanted, last);
  return [
    items.slice(index * size, (index + 1) * size),
    <Pager index={index} more={index < last} go={go}>
      Page {index + 1} of {numberText(last + 1)}
    </Pager>,
  ];
}
