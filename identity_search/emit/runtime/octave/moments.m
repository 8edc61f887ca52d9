% Local centres, and moments of windows about them. The window of row i is low <= j - i < high.

function x = as_centre(x)
    x(~isfinite(x)) = 0;
end

function y = window_centres(low, high, count, x)
    % The last entry of a block of w lies in all the w windows that start in that block.
    low = max(low, 1 - count);
    width = min(high, size(x, 1)) - low;
    if width <= 0 || isempty(x)
        y = zeros(with_rows(x, count), class(x));
    else
        places = low + width * (1 + floor((0:count - 1) / width));
        y = as_centre(along(x, 1, min(max(places, 1), size(x, 1))));
    end
end

function y = window_moments(low, high, count, varargin)
    % The sums of (x(j) - its centre)^p * ..., for the arguments x, p, ... With the power 0, x is taken as it is.
    n = size(varargin{1}, 1);
    low = max(low, 1 - count);
    width = max(min(high, n) - low, 1);
    blocks = ceil(count / width);
    places = low + (1:2 * width - 1).' + width * (0:blocks - 1);  % a column for the windows that share a centre
    places = places(:);
    terms = 1;
    for at = 1:2:numel(varargin)
        [x, exponent] = varargin{at:at + 1};
        factor = along(pad_rows(x, 0, 1), 1, min(max(places, 1), n + 1));
        if exponent > 0
            firsts = 1 + width * floor((0:numel(places) - 1) / (2 * width - 1));
            factor = (factor - along(window_centres(low, high, count, x), 1, firsts)).^exponent;
        end
        terms = terms .* factor;
    end
    terms = choose_where(places >= 1 & places <= n & high > low, terms, 0);
    starts = (0:count - 1) + (width - 1) * floor((0:count - 1) / width);
    y = along(window_sums(terms, 0, width, 1, numel(places)), 1, starts + 1);
end

function y = group_centres(groups, x)
    % For each j, a member of its group.
    members = zeros(numel(groups.u) + numel(groups.v), 1);
    members(groups.u) = 1:numel(groups.u);
    y = as_centre(along(x, 1, members(groups.u)));
end
