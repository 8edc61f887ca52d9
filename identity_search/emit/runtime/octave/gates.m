% The scan h(t) = g(t) * h(t - 1) + x(t), and the same with max or min and +, by plain loops. Places count from 0.

function y = gated_before(x, start, count, g, first, stop, monoid, ~, base)
    % Row i is the sum over j < start + i of x(j) times the g(k) with j + first <= k < i + stop. For max and min, plus.
    % A base weights it by base^(start + i - 1 - j) too.
    if nargin < 9
        base = 1;
    end
    is_sum = strcmp(monoid, 'sum');
    if is_sum
        [add, carry] = deal(@plus, @times);
    else
        [add, carry] = deal(str2func(strtok(monoid)), @plus);
    end
    shape = size(zeros(with_rows(x, 1)) + zeros(with_rows(g, 1)) + base);
    base = reshape(base + zeros(shape), 1, []);
    x = reshape(x + zeros(shape), size(x, 1), prod(shape));
    g = reshape(g + zeros(shape), size(g, 1), prod(shape));
    y = zeros(count, prod(shape), class(x));
    extra = stop - start - first + 1;  % the gates of the last term
    h = zeros(1, prod(shape), class(x));
    for p = 0:start + count - 2 + min(extra, 0)
        h = h .* base;
        if p > 0 && p + first > 0 && p + first <= size(g, 1)
            h = carry(h, g(p + first, :));
        end
        if p == 0 && size(x, 1) > 0
            h = x(1, :);
        elseif p < size(x, 1)
            nans = isnan(h) | isnan(x(p + 1, :));  % max and min pass over them
            h = add(h, x(p + 1, :));
            h(nans) = NaN;
        end
        row = p - start - min(extra, 0) + 2;
        if row > 0
            y(row, :) = h;
            for k = max(p + first, 0):min(p + first + extra, size(g, 1)) - 1
                y(row, :) = carry(y(row, :), g(k + 1, :));
            end
        end
    end
    for place = start + extra:start - 1  % these terms have no gate
        y = y .* base + window_sums(x, place, place + 1, 1, count);
    end
    y = reshape(y, [count, shape(2:end)]);
end

function y = gated_from(x, start, count, g, first, stop, varargin)
    % Likewise over j >= start + i, with the g(k) with i + first <= k < j + stop.
    [n, m] = deal(size(x, 1), size(g, 1));
    y = gated_before(flip(x, 1), n - count - start + 1, count, flip(g, 1), m - n - stop + 1, m - count - first + 1, varargin{:});
    y = flip(y, 1);
end

function y = gated_products(q, k, v, direction, gap, g, first, stop, ~, varargin)
    % Row i is the sum of (q(i, :) * k(j, :).') * v(j, :) over j <= i - gap, with those gates; mirrored for direction -1.
    if direction < 0
        scan = @(x, g, varargin) gated_from(x, gap, size(x, 1), g, first, stop, 'sum', 1, varargin{:});
    else
        scan = @(x, g, varargin) gated_before(x, 1 - gap, size(x, 1), g, first, stop, 'sum', 1, varargin{:});
    end
    y = scanned_products(scan, q, k, v, g, varargin{:});
end

function y = exponential_products(q, k, v, direction, gap, a, b)
    % Likewise with the weights exp(a(i) + b(j)).
    if direction < 0
        scan = @(x, a, b) exponentials_from(x, gap, size(x, 1), a, b);
    else
        scan = @(x, a, b) exponentials_before(x, 1 - gap, size(x, 1), a, b);
    end
    y = scanned_products(scan, q, k, v, a, b);
end

function y = scanned_products(scan, q, k, v, varargin)
    % Each row of q times that row of a scan of the outer products of k and v.
    one_page = @(q, k, v, varargin) reshape(sum(q .* scan(k .* permute(v, [1, 3, 2]), varargin{:}), 2), size(v));
    y = each_page(one_page, size(q, 1), size(v, 2), q, k, v, varargin{:});
end
