% Sums over the j whose key lies between bounds. None subtracts, and each block of keys has an origin of its own.

function band = one_band(relations, u, varargin)
    % Prepare the comparisons of u(j) with as many keys as there are relations, within the groups of any further pairs.
    relations = strsplit(relations);
    [low, high, groups] = deal(0, size(u, 1), {});
    if numel(varargin) > numel(relations)
        [groups{1:2}] = joint_codes(varargin{numel(relations) + 1:end});
        [~, low] = sorted_prefixes('<', groups{:});
        [~, high] = sorted_prefixes('<=', groups{:});
    end
    for at = 1:numel(relations)
        below = {'<=', '<'};
        [order, reach] = sorted_prefixes(below{1 + (far_side(relations{at}) < 0)}, u, varargin{at}, groups{:});
        if relations{at}(1) == '<'
            high = min(high, reach);
        else
            low = max(low, reach);
        end
    end
    band = struct('order', order, 'low', min(low, high), 'high', high + 0 * low);
end

function counts = band_counts(band)
    counts = band.high - band.low;
end

function y = band_sums(band, x)
    y = band_moments(band, x, zeros(size(x, 1), 1), 0, 0, 1);
end

function y = band_moments(band, x, u, v, power, side, rate)
    % With each term times d^power * exp(rate * d), for d = side * (v(i) - u(j)). A run is at most two blocks of each
    % length 1, 2, 4, ... A block holds its sums for all powers, with its key that is nearest to v in place of v.
    if nargin < 7
        rate = 0;
    end
    [low, high, y, u, v] = deal(band.low, band.high, 0, side * u, side * v);
    keys = pad_rows(rows_at(u, band.order), 0, 1);
    moments = {pad_rows(rows_at(x, band.order), 0, 1)};
    moments(2:power + 1) = {zeros(size(moments{1}), class(x))};
    for level = 0:nextpow2(size(keys, 1))
        for ends = {low, high; low, high - 1}
            is_taken = low < high & mod(ends{1}, 2) == 1;
            at = ends{2} .* is_taken;
            gap = v - rows_at(keys, at);
            total = rows_at(moments{1}, at);
            for degree = 1:power
                total = total .* gap + nchoosek(power, degree) * rows_at(moments{degree + 1}, at);
            end
            y = y + choose_where(is_taken, total .* exp(rate .* gap), 0);
        end
        [low, high] = deal(ceil(low / 2), floor(high / 2));
        if all(low(:) >= high(:))
            break
        end
        pairs = 2:2:size(keys, 1);
        [far, near] = deal(pairs - (side > 0), pairs - (side < 0));
        gap = along(keys, 1, near) - along(keys, 1, far);
        moved = cellfun(@(each) along(each, 1, far), moments, 'UniformOutput', false);
        for done = 1:power  % Pascal's triangle
            for degree = power:-1:done
                moved{degree + 1} = moved{degree + 1} + gap .* moved{degree};
            end
        end
        joined = @(own, other) along(own, 1, near) + exp(rate .* gap) .* other;
        moments = cellfun(joined, moments, moved, 'UniformOutput', false);
        keys = along(keys, 1, near);
    end
end

function y = order_decays(prefixes, x, u, v, side, rate)
    % The j of one order are a band too.
    band = struct('order', prefixes.order, 'low', prefixes.reach - prefixes.counts, 'high', prefixes.reach);
    y = band_moments(band, x, u, v, 0, side, rate);
end
